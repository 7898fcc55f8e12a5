package main

import (
	"github.com/sluice-limiter/sluice/internal/gcpace"
	"github.com/sluice-limiter/sluice/internal/server"
)

type serveCommand struct {
	server.Options `embed:""`
}

func (c *serveCommand) Run() error {
	gcpace.Start()
	return server.Run(c.Options, version)
}
