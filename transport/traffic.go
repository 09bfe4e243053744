package transport

// Traffic counts what a connection has carried since it was made.
type Traffic struct {
	Sent, SentBytes, Received, ReceivedBytes uint64
	// Resent counts the frames of exchanges that were sent again after a loss.
	Resent uint64
}

// Traffic returns the counts so far.
func (c *Conn) Traffic() Traffic {
	s := c.nats.Stats()
	return Traffic{Sent: s.OutMsgs, SentBytes: s.OutBytes, Received: s.InMsgs, ReceivedBytes: s.InBytes, Resent: c.resent.Load()}
}
