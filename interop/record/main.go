// Command record measures the built-in rules on real servers. It runs each server in
// servers.json against a mock of its vendor's API, makes the mock fail in each way,
// and labels the server's answer by what the mock did. Start it with ./run, which
// keeps the servers from reaching anything but the mock.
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
