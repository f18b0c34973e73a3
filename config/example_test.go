package config_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/config"
	"github.com/mcpretry/mcpretry/config/sqljournal"
)

func ExampleOpen() {
	shop := clienttest.NewServer(nil)
	shop.AddTool(clienttest.Tool{Name: "get_order"})
	shop.Script("get_order", clienttest.LoseReply())
	listener := httptest.NewServer(shop)
	defer listener.Close()
	defer shop.Close()
	variables := func(name string) (string, bool) { return listener.URL, name == "SHOP_URL" }

	// The file says that get_order is read-only, so a lost reply is no harm.
	ctx := context.Background()
	group, err := config.Open(ctx, "testdata/mcp.json", &config.Options{LookupEnv: variables})
	if err != nil {
		log.Panic(err)
	}
	defer group.Close()
	fmt.Println(group.Do(ctx, &mcp.CallToolParams{Name: "shop__get_order"}))
	// Output: success after 2 attempts
}

func ExampleOpen_journal() {
	ctx := context.Background()
	group, err := config.Open(ctx, "mcp.json", &config.Options{OpenJournal: sqljournal.Open})
	if err != nil {
		log.Panic(err)
	}
	defer group.Close()
}
