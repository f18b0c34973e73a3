package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// stock adds the shop's tools, which shop_test.go describes.
func stock(shop *server.MCPServer) {
	add := func(tool mcp.Tool, handle func(request mcp.CallToolRequest, runs int) (*mcp.CallToolResult, error)) {
		shop.AddTool(tool, func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return handle(request, record(tool.Name, request.GetString("idempotency_key", "")))
		})
	}
	keyed := mcp.WithString("idempotency_key", mcp.Required())

	add(mcp.NewTool("order", mcp.WithNumber("quantity", mcp.Required())), order)
	add(mcp.NewTool("charge", keyed), charge)
	add(mcp.NewTool("buggy"), buggy)
	add(mcp.NewTool("leaky"), leaky)
	add(mcp.NewTool("slow"), slow)
	add(mcp.NewTool("die"), dieOnce)
	add(mcp.NewTool("die_once", keyed), dieOnce)
	shop.AddResource(mcp.NewResource("shop://hours", "hours"), hours)
}

func order(request mcp.CallToolRequest, _ int) (*mcp.CallToolResult, error) {
	if request.GetInt("quantity", 0) > 10 {
		return mcp.NewToolResultError("OUT_OF_RANGE: order at most 10"), nil
	}
	return mcp.NewToolResultText("ordered"), nil
}

func charge(_ mcp.CallToolRequest, runs int) (*mcp.CallToolResult, error) {
	if runs == 1 {
		// A handler's Go error becomes a JSON-RPC internal error, not a result.
		return nil, errors.New("wait_busy: the till is in use")
	}
	return mcp.NewToolResultText("charged"), nil
}

func buggy(request mcp.CallToolRequest, _ int) (*mcp.CallToolResult, error) {
	return mcp.NewToolResultText(request.GetArguments()["customer"].(string)), nil
}

func leaky(mcp.CallToolRequest, int) (*mcp.CallToolResult, error) {
	return nil, errors.New(os.Getenv("LEAKY_MESSAGE"))
}

func slow(mcp.CallToolRequest, int) (*mcp.CallToolResult, error) {
	select {}
}

func dieOnce(_ mcp.CallToolRequest, runs int) (*mcp.CallToolResult, error) {
	if runs == 1 {
		os.Exit(1)
	}
	return mcp.NewToolResultText("survived"), nil
}

func hours(_ context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	return []mcp.ResourceContents{mcp.TextResourceContents{URI: request.Params.URI, Text: "9 to 5"}}, nil
}

// record notes that a tool's handler ran, and returns how often it has under that key.
func record(tool, key string) int {
	path, line := os.Getenv("LEDGER"), tool+" "+key+"\n"
	earlier, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, append(earlier, line...), 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	runs := 1
	for other := range strings.Lines(string(earlier)) {
		if other == line {
			runs++
		}
	}
	return runs
}
