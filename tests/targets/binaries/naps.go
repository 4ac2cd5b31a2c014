// Each round blocks in a system call for a while.
package main

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

//go:noinline
func request() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 200e6}, nil)
}

func main() {
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		request()
	}
}
