// Package proxy stands between MCP hosts and their servers, and gives every host what
// package client gives a Go program.
//
// A [Host] is one host's connection. For each server it has a backend: a client.Client over
// raw JSON-RPC, which decides every resend. A tool call goes through call.go. With one server the
// other messages pass as they were written (relay.go), and with several their tools are offered
// as one list (merged.go).
//
// Package serve carries the hosts' messages, package upstream the servers', and package rpc
// reads and writes both.
package proxy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	// maxElapsed is the time after which no attempt starts. Hosts commonly give up after a
	// minute, and the last attempt needs time too. It cuts off no attempt.
	maxElapsed = 40 * time.Second
	// maxEndpointWait caps the waits for an endpoint, and so how long its return goes
	// unnoticed. A child keeps the client's longer cap, since each try starts a process.
	maxEndpointWait = 5 * time.Second
	// childStartTimeout is long because a child's first start may be a download. A host would not
	// end it and begin again.
	childStartTimeout = 10 * time.Minute
)

// A Server is one of the servers behind the proxy.
type Server struct {
	Target *dial.Target
	// Prefix starts the names of its tools if there are several servers. No two may share it,
	// nor Options.Name.
	Prefix string
	// Setup describes a child's folder and settings. One entry starts a child for each project that the user has open.
	Setup string
	// Options are those of each host's client for it.
	Options client.Options
	// OnDial, if set, is told how each dial has ended, before any call is sent on its session.
	// The error may hold secrets.
	OnDial func(error)
	// OnExit, if set, is told when a child has ended by itself, with its exit status.
	OnExit func(error)
	// HostTimeout, if set, says how long the host of a name waits for a tool, or zero if that is not
	// known, and whether progress starts that wait anew.
	HostTimeout func(hostName string) (timeout time.Duration, progressRenews bool)
	// Secrets are the credentials that the server was given. They are hidden in every failure.
	Secrets redact.Secrets
	// Fallback, if set, takes the tool calls that certainly did not run here.
	Fallback *Server

	upstream *upstream.Server
}

// A Proxy is what the hosts share. It holds no connection of its own.
type Proxy struct {
	servers []*Server // the ones on offer, and then their fallbacks
	offered int
	secrets redact.Secrets
	version string
}

// New returns a proxy for one or more servers, which it then owns. Version is what it gives as its own.
func New(servers []*Server, version string) *Proxy {
	p := &Proxy{servers: slices.Clone(servers), offered: len(servers), version: version}
	for _, server := range servers {
		if server.Fallback != nil && !slices.Contains(p.servers, server.Fallback) {
			p.servers = append(p.servers, server.Fallback)
		}
	}
	inMemory := new(idempotency.Journal)
	for _, server := range p.servers {
		server.upstream = &upstream.Server{Target: *server.Target, OnExit: server.OnExit}
		opts := &server.Options
		opts.Lazy, opts.HideKey, opts.ForModel = true, true, true
		opts.Journal = cmp.Or(opts.Journal, inMemory)
		opts.Name = cmp.Or(opts.Name, server.Prefix)
		opts.Retry.MaxElapsed = cmp.Or(opts.Retry.MaxElapsed, maxElapsed)
		if server.Target.Command == nil {
			opts.Retry.MaxWait = cmp.Or(opts.Retry.MaxWait, maxEndpointWait)
		} else {
			opts.DialTimeout = cmp.Or(opts.DialTimeout, childStartTimeout)
		}
		// The hosts use the same credentials, and so share a rate limit.
		opts.Pacer = cmp.Or(opts.Pacer, new(retry.Pacer))
		p.secrets = append(p.secrets, server.Secrets...)
	}
	return p
}

// hide returns a failure without the servers' credentials.
func (p *Proxy) hide(failure rpc.JSON) rpc.JSON { return rpc.JSON(p.secrets.HideJSON([]byte(failure))) }

// Open returns a host whose calls are in a run. Send is given the messages for it that
// belong to none of its requests. No server is dialled before the first request.
func (p *Proxy) Open(run string, send func(rpc.Message)) *Host {
	return p.newHost(client.WithRun(context.Background(), run), send)
}

// OpenShared returns the one host that stands for all those without a session, which cannot
// be told apart. It is in no run, and gets only the messages that belong to a request.
func (p *Proxy) OpenShared() *Host {
	h := p.newHost(context.Background(), func(rpc.Message) {})
	h.shared = true
	return h
}

func (p *Proxy) merges() bool { return p.offered > 1 }
