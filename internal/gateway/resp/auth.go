package resp

import (
	"time"
)

// setAuthPending sets the authentication state. While it is pending, reads have a deadline of
// limits.authTimeout, so that unauthenticated clients cannot occupy all connections.
func (c *conn) setAuthPending(authPending bool) {
	var deadline time.Time
	c.in.authPending = authPending
	if authPending {
		deadline = time.Now().Add(c.server.limits.authTimeout)
	}
	_ = c.socket.SetReadDeadline(deadline) // if this fails, so does the next read
}

func (c *conn) authenticate(user, password []byte) error {
	if !c.server.password.Accepts(password) || string(user) != "default" {
		c.server.log.Debug().Stringer("client", c.socket.RemoteAddr()).Msg("Redis authentication failed: wrong password")
		return errWrongPass
	}
	c.setAuthPending(false)
	return nil
}

func (c *conn) handleAuth(args [][]byte) error {
	user := []byte("default")
	switch {
	case len(args) > 3:
		return errSyntax
	case len(args) == 3:
		user = args[1]
	case !c.server.password.IsRequired():
		return replyError("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	c.out.writeOK()
	return c.authenticate(user, args[len(args)-1])
}
