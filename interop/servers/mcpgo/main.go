// Mcpgo is the shop on mark3labs/mcp-go. The argument is "stdio" or "http".
package main

import (
	"log"
	"net"
	"net/http"
	"os"

	"github.com/mark3labs/mcp-go/server"
)

func main() {
	shop := server.NewMCPServer("shop", "1",
		server.WithRecovery(), server.WithInputSchemaValidation(), server.WithStrictInputSchemaDefault())
	stock(shop)
	if err := serve(shop, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(shop *server.MCPServer, transport string) error {
	if transport == "stdio" {
		return server.ServeStdio(shop)
	}
	listener, err := net.FileListener(os.NewFile(3, "the test's loopback socket"))
	if err != nil {
		return err
	}
	// Unless it is stateful, the server accepts any well-formed session ID.
	return http.Serve(listener, server.NewStreamableHTTPServer(shop, server.WithStateful(true)))
}
