package configfile

import (
	"context"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/dial"
)

// Start returns the servers as a group, and starts them in the background.
func (c *Config) Start(ctx context.Context, dialer func(*Server) dial.Func, opts *client.GroupOptions) (group *client.Group, err error) {
	clients := map[*Server]*client.Client{}
	defer func() {
		if err != nil {
			for _, started := range clients {
				started.Close()
			}
		}
	}()
	for _, server := range c.Servers {
		options := server.Options
		options.Lazy = true
		started, err := client.Connect(ctx, dialer(server), &options)
		if err != nil {
			return nil, err
		}
		clients[server] = started
	}

	var members []client.Member
	for _, server := range c.Offered() {
		members = append(members, client.Member{Client: clients[server], Prefix: server.Prefix, Fallback: clients[server.Fallback]})
	}
	return client.NewGroup(members, opts)
}
