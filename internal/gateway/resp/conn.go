package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/gateway/admission"
)

// errCloseConn closes a connection after its pending replies are sent.
var errCloseConn = errors.New("connection closed by the server")

// A conn is one client connection. One goroutine reads and executes its requests.
type conn struct {
	server *Server
	socket net.Conn
	ctx    context.Context
	in     reader
	out    writer
	sender *sender
	memory connMemory
	batch  batch
	tx     transaction

	id                        int64
	name, library, libVersion string
	quitting                  bool
	selectFailed              bool // the last SELECT was rejected
	loading                   bool // a command of the current pipeline got errLoading
	lastSendAt                time.Time
}

func (s *Server) serveSocket(ctx context.Context, socket net.Conn, client *admission.Client, id int64) {
	if client.IsSurplus() {
		client.RecordRejection()
	}
	if !s.handshakeTLS(socket) {
		return
	}
	c := s.newConn(ctx, socket, client, id)
	var err error = errMaxClients
	if !client.IsSurplus() {
		err = c.serve()
	}
	c.finish(err)
}

// handshakeTLS runs the handshake if socket is TLS, and reports whether the connection is usable.
func (s *Server) handshakeTLS(socket net.Conn) bool {
	tlsConn, ok := socket.(*tls.Conn)
	if !ok {
		return true
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.limits.authTimeout)
	defer cancel()
	err := tlsConn.HandshakeContext(ctx)
	if err != nil {
		s.log.Debug().Err(err).Stringer("client", socket.RemoteAddr()).Msg("Redis TLS handshake failed")
	}
	return err == nil
}

func (s *Server) newConn(ctx context.Context, socket net.Conn, client *admission.Client, id int64) *conn {
	c := &conn{server: s, socket: socket, ctx: ctx, id: id, sender: newSender(socket, &s.limits, &client.Out)}
	c.memory = connMemory{conn: c, client: client}
	c.in = reader{source: &c.memory, reserve: c.memory.reserve, tryReserve: c.memory.tryReserve, beforeRead: c.prepareRead}
	c.out.reserve = c.memory.reserve
	c.batch.init(c)
	c.lastSendAt = time.Now()
	c.setAuthPending(s.password.IsRequired())
	return c
}

func (c *conn) serve() error {
	for !c.quitting && !c.server.closing.Load() {
		switch args, err := c.in.readRequest(); {
		case err == nil:
			c.dispatch(args)
		case errors.Is(err, errTooLarge):
			c.rejectCommand(c.in.skipped, err)
		default:
			return err
		}
		c.memory.finishCommand()
		if c.out.err != nil || c.hasOverdueReplies() {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return errCloseConn
}

// hasOverdueReplies reports whether the buffered replies must be sent although more commands have arrived.
func (c *conn) hasOverdueReplies() bool {
	return len(c.out.buf) > maxRetainedBytes || len(c.out.buf) > 0 && time.Since(c.lastSendAt) > c.server.limits.replyDelay
}

func (c *conn) prepareRead() error {
	err := c.flush()
	if c.memory.client.IsCharged() && c.memory.client.IsUnderPressure() {
		c.memory.freeBuffers()
	}
	return err
}

// flush executes the pending batch and sends all replies.
func (c *conn) flush() error {
	c.batch.run()
	if c.in.isEmpty() {
		c.loading, c.batch.pipeline.Options.FailedPeerTimeout = false, failedPeerTimeout
	}
	err := c.send()
	// Close interrupts reads with a deadline, which AUTH may have cleared.
	if err == nil && c.server.closing.Load() {
		return errCloseConn
	}
	return err
}

func (c *conn) send() (err error) {
	if c.out.err != nil || len(c.out.buf) == 0 {
		return c.out.err
	}
	c.out.buf, err = c.sender.send(c.out.buf)
	c.out.err, c.lastSendAt = err, time.Now()
	if cap(c.out.buf) > 2*maxRetainedBytes {
		c.out.buf = nil
	}
	// Neither an unauthenticated client nor one that blocks others may accumulate unread replies.
	if client := c.memory.client; c.in.authPending || client.HasOverdraft() && client.IsUnderPressure() {
		c.memory.trim()
		c.sender.waitUntilDrained()
	}
	c.memory.trim()
	return err
}

func (c *conn) finish(cause error) {
	c.batch.run()
	c.in, c.tx = reader{}, transaction{}
	c.memory.finishCommand()
	if _, ok := errors.AsType[protocolError](cause); ok || errors.Is(cause, errMaxClients) || isMemoryError(cause) {
		c.server.log.Debug().Err(cause).Stringer("client", c.socket.RemoteAddr()).Msg("rejected a Redis connection")
		c.out.writeError(cause)
	}
	_ = c.flush()
	c.memory.freeBuffers()
	c.memory.trim()
	c.sender.waitUntilDrained()
	c.memory.client.Shrink(0)
	c.memory.client.MarkIdle()
	// Closing with input unread resets the connection, which can destroy the last replies.
	if halfCloser, ok := c.socket.(interface{ CloseWrite() error }); ok && halfCloser.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *conn) dispatch(args [][]byte) {
	cmd, err := c.validateCommand(args)
	switch {
	case err != nil && cmd != nil && cmd.name == "exec" && !c.in.authPending:
		c.tx = transaction{}
		c.reject(errorf("EXECABORT Transaction discarded because of: %s", strings.TrimPrefix(err.Error(), "ERR ")))
	case err != nil:
		c.rejectCommand(cmd, err)
	case c.tx.open && cmd.flags&flagImmediate == 0:
		if err := c.memory.reserve(computeQueuedSize(args)); err != nil {
			c.rejectCommand(cmd, err)
		} else {
			c.enqueue(cmd, args)
		}
	case cmd.run == nil && cmd.keys.first != 0 && cmd.flags&flagReadsFirst == 0:
		c.batch.add(cmd, args)
	default:
		c.batch.run()
		if c.out.err != nil { // the batch may have skipped commands that precede this one
			return
		}
		offset := len(c.out.buf)
		if err := c.runUnbatched(cmd, args); err != nil {
			c.out.truncate(offset)
			c.out.writeError(err)
		}
	}
}

func (c *conn) runUnbatched(cmd *commandSpec, args [][]byte) error {
	switch {
	case cmd.run != nil:
		return cmd.run(c, args)
	case cmd.keys.first == 0:
		reply, _ := cmd.plan(nil, args) // see planKeyless
		return reply(c, nil, args)
	default:
		replies, steps, err := c.commitCommands(nil, []queuedCommand{{cmd, args}})
		if err == nil {
			c.writeReplies(replies, steps)
		}
		return err
	}
}

// validateCommand looks up the command, and returns an error if it must not be executed.
func (c *conn) validateCommand(args [][]byte) (*commandSpec, error) {
	cmd := lookupCommand(args[0])
	// Cross-protocol scripting: a web page can make a browser send commands as an HTTP request body.
	c.quitting = cmd == nil && (matchesKeyword(args[0], "post") || matchesKeyword(args[0], "host:"))
	switch {
	case c.server.denyErr != nil && (cmd == nil || cmd.name != "quit"):
		return nil, c.server.denyErr
	case c.in.authPending && (cmd == nil || cmd.flags&flagNoAuth == 0):
		return cmd, errNoAuth
	case cmd == nil:
		return nil, errorf("ERR unknown command '%.128s': not supported by Rondo, which stores only strings", args[0])
	case len(args) != cmd.arity && (cmd.arity > 0 || len(args) < -cmd.arity):
		return cmd, newArityError(cmd.name)
	case cmd.name == "select":
		// Also inside MULTI: an error at EXEC would come after the other commands had run.
		return cmd, validateDatabaseIndex(args[1])
	case !c.hasDatabase() && cmd.accessesData():
		return cmd, errSelectFailed
	case (c.loading || !c.server.attached.Load()) && (cmd.accessesData() || cmd.name == "ping"):
		// Clients resend a whole pipeline on LOADING, so its remainder must not run after
		// Attach. PING is included because readiness probes use it.
		c.loading = true
		return cmd, errLoading
	default:
		return cmd, cmd.checkKeys(args)
	}
}

// rejectCommand replies with err. It records a failed SELECT or WATCH, because the client may already have
// sent commands that depend on it. cmd may be nil.
func (c *conn) rejectCommand(cmd *commandSpec, err error) {
	switch {
	case cmd == nil:
	case cmd.name == "select":
		c.selectFailed, c.tx.selectQueued = true, false
	case cmd.name == "watch":
		c.tx.watchFailed = true
	}
	c.reject(err)
}

// reject replies with err to a command that is not executed, and aborts an open transaction.
func (c *conn) reject(err error) {
	c.batch.run()
	c.out.writeError(err)
	c.tx.aborted, c.tx.queue, c.tx.queueSize = c.tx.open, nil, 0
}
