package transport

import (
	"fmt"
	"net"
	"strconv"
)

// Address is the HOST:PORT of a node. The host may be a DNS name, which is looked up at each dial.
type Address string

// Port is one of the four consecutive ports of a node.
type Port int

// The ports, as offsets from that of the address.
const (
	ClientPort Port = iota
	RoutePort
	RaftPort
	HTTPPort
)

// Check returns an error unless the address is well formed and leaves room for all four ports.
func (a Address) Check() error {
	const last = 65535 - int(HTTPPort)
	if _, port := a.split(ClientPort); port < 1 || port > last {
		return fmt.Errorf("expected HOST:PORT with a port from 1 to %d, found %q", last, string(a))
	}
	return nil
}

// Wildcard tells whether the address stands for every interface, so that others cannot dial it.
func (a Address) Wildcard() bool {
	host, _ := a.split(ClientPort)
	return host == "" || net.ParseIP(host).IsUnspecified()
}

// At returns the HOST:PORT of one of the node's ports.
func (a Address) At(offset Port) string {
	host, port := a.split(offset)
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// split gives the port 0 for an address that is malformed.
func (a Address) split(offset Port) (host string, port int) {
	host, digits, _ := net.SplitHostPort(string(a))
	port, _ = strconv.Atoi(digits)
	return host, port + int(offset)
}
