// Manyservers is an agent loop over all the servers in a config file. Its model is a
// script and its servers are stand-ins on loopback, so that it runs with no set-up.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/config"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	world, err := startWorld()
	if err != nil {
		return err
	}
	defer world.stop()
	fmt.Println("The model here is a script, not a language model.")
	if err := converse(client.WithRun(ctx, "conversation-1"), world.configPath, &scriptedModel{}); err != nil {
		return err
	}
	world.report()
	return nil
}

func converse(ctx context.Context, path string, model *scriptedModel) error {
	group, err := config.Open(ctx, path, nil)
	if err != nil {
		return err
	}
	defer group.Close()
	for model.plan(group.ListTools(ctx, nil)) {
		model.read(group.Do(ctx, model.call).ForModel())
	}
	return model.err
}
