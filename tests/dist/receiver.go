// A static program that plays the rest of a network on loopback, for a system that has nothing: a
// name server that gives every name the address 127.0.0.1, and an OTLP receiver over TLS. It saves
// each request's message in a file, and makes the file "ready" once it listens.
package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func save(name string, data []byte) {
	must(0, os.WriteFile(name, data, 0o644))
}

// The reply is the query's header and question, and one record if it asks for an IPv4 address.
func answerNames(socket net.PacketConn) {
	const header, typeA = 12, 1
	for {
		query := make([]byte, 512)
		_, client, err := socket.ReadFrom(query)
		must(0, err)
		end := header
		for query[end] != 0 {
			end += int(query[end]) + 1
		}
		reply := query[:end+5]
		copy(reply[2:], []byte{0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0})
		if binary.BigEndian.Uint16(query[end+1:]) == typeA {
			reply[7] = 1
			reply = append(reply, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1)
		}
		must(socket.WriteTo(reply, client))
	}
}

var requests atomic.Int32

func receive(reply http.ResponseWriter, request *http.Request) {
	const grpcPrefix = 5
	body, kind := must(io.ReadAll(request.Body)), request.Header.Get("Content-Type")
	reply.Header().Set("Content-Type", kind)
	if kind != "application/grpc" {
		save(fmt.Sprintf("http-%d.pb", requests.Add(1)), body)
		return
	}
	save(fmt.Sprintf("grpc-%d.pb", requests.Add(1)), body[grpcPrefix:])
	reply.Header().Set("Trailer", "Grpc-Status")
	must(reply.Write(make([]byte, grpcPrefix)))
	reply.Header().Set("Grpc-Status", "0")
}

func main() {
	go answerNames(must(net.ListenPacket("udp", "127.0.0.1:53")))
	listener := must(net.Listen("tcp", "127.0.0.1:443"))
	save("ready", nil)
	log.Fatal(http.ServeTLS(listener, http.HandlerFunc(receive), os.Args[1], os.Args[2]))
}
