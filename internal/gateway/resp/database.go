package resp

import "math"

// Clients such as valkey-cli and ioredis continue after a failed SELECT. Their
// commands are meant for another database, so they must not reach database 0.
const errSelectFailed replyError = "ERR the last SELECT on this connection failed, so the command was not run: " +
	"Rondo has only database 0; configure the client for database 0, or send SELECT 0"

func validateDatabaseIndex(arg []byte) error {
	switch index, ok := parseInt(arg); {
	case !ok:
		return errNotInteger
	case index < math.MinInt32 || index > math.MaxInt32:
		return errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case index != 0:
		return replyError("ERR DB index is out of range")
	}
	return nil
}

// handleSelect runs a SELECT whose index has passed validateDatabaseIndex.
func (c *conn) handleSelect([][]byte) error {
	c.selectFailed = false
	c.out.writeOK()
	return nil
}

// hasDatabase reports whether the next command is meant for database 0.
func (c *conn) hasDatabase() bool { return !c.selectFailed || c.tx.selectQueued }
