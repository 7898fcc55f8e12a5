// Sluice is a rate limiter that Envoy asks about every request.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	_ "time/tzdata" // calendar windows must work in an image that has no zone files

	"github.com/alecthomas/kong"
)

// version is stamped in by the release build.
var version string

type cli struct {
	ShowVersion kong.VersionFlag `name:"version" hidden:""`

	Serve       serveCommand       `cmd:"" help:"Answer Envoy."`
	Check       checkCommand       `cmd:"" help:"Check a policy file, and print its limits in plain words and its warnings."`
	Explain     explainCommand     `cmd:"" help:"Show which limits and which identities a described request gets."`
	EnvoyConfig envoyConfigCommand `cmd:"" help:"Print the Envoy configuration that a policy needs."`
	Inspect     inspectCommand     `cmd:"" help:"Show what a caller has left of each limit, without spending any."`
	Reset       resetCommand       `cmd:"" help:"Clear what a caller has used. A limit that everybody shares is cleared only if --limit names it."`
	Top         topCommand         `cmd:"" help:"List the heaviest and the most denied callers of the last five minutes."`
	Health      healthCommand      `cmd:"" help:"Exit with 0 if a running Sluice is ready, and print its warnings."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

func main() {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version // as `go install` recorded it
	}
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(&cli{},
		kong.Name("sluice"),
		kong.Vars{"version": "sluice " + version},
		kong.Description("Limits how often, how many at once and how much is spent, for each caller behind Envoy."),
	)
	command.FatalIfErrorf(command.Run())
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("sluice", version)
	return err
}
