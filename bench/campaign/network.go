//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// network is a switch in this process, between a TUN device in each node's
// namespace and one for the clients. It needs no queueing discipline from the kernel.
type network struct {
	devices [endpoints]*os.File
	// underWay has the packets that are on the wire, oldest first.
	underWay chan packet

	mu     sync.Mutex
	random *rand.Rand
	// faults has those in force, by their number.
	faults map[int]linkFault
}

// The clients are the endpoint after the last node.
const (
	clients   = machines
	endpoints = machines + 1
)

// latency is the time that every packet takes. It makes small jobs last, at no cost in processor time.
const latency = 8 * time.Millisecond

type packet struct {
	to    int
	bytes []byte
	due   time.Time
}

// linkFault strikes the packets from any of some endpoints to any of some others.
type linkFault struct {
	from, to []int
	loss     float64
	// delay is the most that a packet is late. Each has its own, so they overtake each other.
	delay time.Duration
}

func host(endpoint int) string { return fmt.Sprintf("10.77.0.%d", endpoint+1) }

func namespace(node int) string { return fmt.Sprint("lent", node) }

func newNetwork(seed uint64) (*network, error) {
	// A new namespace has nothing but its loopback. Anywhere else, the commands below would change a real machine.
	if interfaces, err := net.Interfaces(); err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return nil, errors.Join(err, errors.New("the run has no network namespace of its own"))
	}
	// ip keeps its namespaces under /run.
	if err := unix.Mount("lent", "/run", "tmpfs", 0, ""); err != nil {
		return nil, err
	}
	n := &network{random: rand.New(rand.NewPCG(seed, 1)), faults: map[int]linkFault{}, underWay: make(chan packet, 1<<12)}
	for endpoint := range endpoints {
		var err error
		if n.devices[endpoint], err = plug(endpoint); err != nil {
			return nil, err
		}
	}
	for endpoint := range endpoints {
		go n.forward(endpoint)
	}
	go n.deliver()
	return n, nil
}

func plug(endpoint int) (*os.File, error) {
	name := fmt.Sprint("tun", endpoint)
	fd, openErr := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	request, err := unix.NewIfreq(name)
	if err = cmp.Or(openErr, err); err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	var inside []string
	if endpoint != clients {
		inside = []string{"-n", namespace(endpoint)}
		err = cmp.Or(err, command("ip", "netns", "add", namespace(endpoint)), command("ip", "link", "set", name, "netns", namespace(endpoint)))
	}
	for _, args := range [][]string{{"addr", "add", host(endpoint) + "/24", "dev", name}, {"link", "set", name, "up", "mtu", "9000"}, {"link", "set", "lo", "up"}} {
		err = cmp.Or(err, command("ip", slices.Concat(inside, args)...))
	}
	return os.NewFile(uintptr(fd), name), err
}

func (n *network) forward(from int) {
	const ipv4Header, lastByteOfDestination = 20, 19
	buffer := make([]byte, 1<<16)
	for {
		size, err := n.devices[from].Read(buffer)
		if err != nil {
			return
		}
		to := int(buffer[lastByteOfDestination]) - 1
		if size < ipv4Header || buffer[0]>>4 != 4 || to < 0 || to >= endpoints {
			continue
		}
		p := packet{to: to, bytes: slices.Clone(buffer[:size]), due: time.Now().Add(latency)}
		switch delay, lost := n.fate(from, to); {
		case lost:
		case delay == 0:
			n.underWay <- p
		default:
			time.AfterFunc(latency+delay, func() { n.write(p) })
		}
	}
}

// deliver wakes only on whole multiples of half the latency, so that it and the nodes take many packets at a time.
func (n *network) deliver() {
	for p := range n.underWay {
		time.Sleep(time.Until(p.due.Truncate(latency / 2)))
		n.write(p)
	}
}

// write takes a packet that cannot be written for one more that is lost.
func (n *network) write(p packet) { _, _ = n.devices[p.to].Write(p.bytes) }

func (n *network) fate(from, to int) (delay time.Duration, lost bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, fault := range n.faults {
		if slices.Contains(fault.from, from) && slices.Contains(fault.to, to) {
			lost = lost || n.random.Float64() < fault.loss
			delay += time.Duration(n.random.Float64() * float64(fault.delay))
		}
	}
	return delay, lost
}

// strike returns the function that ends the faults.
func (n *network) strike(faults ...linkFault) (heal func() error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var numbers []int
	for _, fault := range faults {
		number := n.random.Int()
		n.faults[number], numbers = fault, append(numbers, number)
	}
	return func() error {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, number := range numbers {
			delete(n.faults, number)
		}
		return nil
	}
}
