//go:build !unix

package main

import "time"

// cpuTime has to make do with the time of day here.
func cpuTime() time.Duration { return time.Duration(time.Now().UnixNano()) }
