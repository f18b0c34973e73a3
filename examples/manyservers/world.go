package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

//go:embed mcp.json
var configFile []byte

// A world is the config file and the three servers that it names. The shop loses two
// replies, and the first mail server is too busy for anything.
type world struct {
	configPath        string
	shop, mail, spare *clienttest.Server
	listeners         []*httptest.Server
}

func startWorld() (*world, error) {
	folder, err := os.MkdirTemp("", "manyservers")
	if err != nil {
		return nil, err
	}
	w := &world{configPath: filepath.Join(folder, "mcp.json")}
	w.shop, w.mail, w.spare = clienttest.NewServer(nil), clienttest.NewServer(nil), clienttest.NewServer(nil)

	w.shop.AddTool(clienttest.Tool{Name: "get_order", Run: answer("due", "42.00")})
	w.shop.AddTool(clienttest.Tool{Name: "charge", TakesKey: true, Run: answer("charged", "42.00")})
	w.shop.Script("get_order", clienttest.LoseReply())
	w.shop.Script("charge", clienttest.LoseReply())
	w.mail.AddTool(clienttest.Tool{Name: "send", Run: answer("sent_by", "mail")})
	busy := clienttest.Fail("rate_limited")
	w.mail.Script("send", busy, busy, busy)
	w.spare.AddTool(clienttest.Tool{Name: "send", Run: answer("sent_by", "mail-spare")})

	err = errors.Join(
		os.WriteFile(w.configPath, configFile, 0o600),
		w.serve("SHOP_URL", w.shop), w.serve("MAIL_URL", w.mail), w.serve("SPARE_MAIL_URL", w.spare))
	if err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func answer(name, value string) func(json.RawMessage) map[string]any {
	return func(json.RawMessage) map[string]any { return map[string]any{name: value} }
}

func (w *world) serve(variable string, server *clienttest.Server) error {
	listener := httptest.NewServer(server)
	w.listeners = append(w.listeners, listener)
	return os.Setenv(variable, listener.URL)
}

func (w *world) report() {
	fmt.Printf("\ncharged %d time in %d requests; mailed %d time, by the fallback\n",
		w.shop.Executions("charge"), len(w.shop.Requests("charge")), w.spare.Executions("send"))
}

func (w *world) stop() {
	for _, server := range []*clienttest.Server{w.shop, w.mail, w.spare} {
		server.Close()
	}
	for _, listener := range w.listeners {
		listener.Close()
	}
	os.RemoveAll(filepath.Dir(w.configPath))
}
