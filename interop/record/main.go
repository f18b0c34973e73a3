// Command record measures the built-in rules on real servers. It runs each server in
// servers.json against a mock of its vendor's API, makes the mock fail in each way,
// and labels the server's answer by what the mock did. Start it with ./run, which
// keeps the servers from reaching anything but the mock.
//
// It calls one read and one write of each server. The mock's bodies imitate the vendors' and were
// not captured from them, and its messages are the same for every server. A verdict is right if its
// class fits, it keeps the doubt of a write that may have landed, and it adds none to a mistake in
// the call. A score measures the rules only if they were written without sight of the servers, so
// replace the servers for a new figure.
//
//	record          prints one labelled response to a line
//	record FILE     scores the responses in FILE
package main

import (
	"context"
	"fmt"
	"os"
)

func main() {
	var err error
	if len(os.Args) > 1 {
		err = score(os.Args[1], os.Stdout)
	} else {
		err = recordAll(context.Background(), os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}
