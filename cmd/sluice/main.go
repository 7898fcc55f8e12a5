// Sluice is a rate limiter that Envoy asks about every request.
package main

import (
	"fmt"
	_ "time/tzdata" // calendar windows must work in an image that has no zone files

	"github.com/alecthomas/kong"
)

// version is stamped in by the release build.
var version = "dev"

type cli struct {
	Serve       serveCommand       `cmd:"" help:"Answer Envoy."`
	Check       checkCommand       `cmd:"" help:"Check a policy file, and print its limits in plain words and its warnings."`
	EnvoyConfig envoyConfigCommand `cmd:"" help:"Print the Envoy configuration that a policy needs."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

func main() {
	command := kong.Parse(&cli{},
		kong.Name("sluice"),
		kong.Description("Limits how often, how many at once and how much is spent, for each caller behind Envoy."),
	)
	command.FatalIfErrorf(command.Run())
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("sluice", version)
	return err
}
