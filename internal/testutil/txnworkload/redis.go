package txnworkload

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/rondo/rondo/node"
)

var errorsByRedisCode = map[string]error{"-UNAVAILABLE": node.ErrUnavailable, "-OUTCOMEUNKNOWN": node.ErrOutcomeUnknown}

// NewRedisTransport uses MULTI and EXEC, on a new connection to a peer's Redis gateway.
func NewRedisTransport(address, password string) Transport {
	return func(ctx context.Context, steps []Step) error {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%w: %w", node.ErrUnavailable, err)
		}
		defer func() { _ = socket.Close() }()
		defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
		conn := redisConn{socket, bufio.NewReader(socket)}
		if err := conn.queueSteps(password, steps); err != nil {
			return fmt.Errorf("%w: EXEC was not sent: %s", node.ErrUnavailable, err.Error())
		}
		return conn.executeSteps(steps)
	}
}

type redisConn struct {
	writer io.Writer
	reader *bufio.Reader
}

func (c redisConn) queueSteps(password string, steps []Step) error {
	commands := [][]string{{"AUTH", password}, {"MULTI"}}
	for _, step := range steps {
		commands = append(commands, [...][]string{
			StepRead: {"GET", step.Key}, StepAppend: {"APPEND", step.Key, step.Value}, StepAdd: {"INCRBY", step.Key, fmt.Sprint(step.Amount)},
		}[step.Kind])
	}
	for _, args := range commands {
		if _, err := c.runCommand(args...); err != nil {
			return err
		}
	}
	return nil
}

func (c redisConn) executeSteps(steps []Step) error {
	header, err := c.runCommand("EXEC")
	if err != nil {
		return err
	}
	if expected := fmt.Sprint("*", len(steps)); header != expected {
		return fmt.Errorf("EXEC returned %q, expected %q", header, expected)
	}
	for i := range steps {
		line, err := c.readLine()
		if err == nil && steps[i].Kind == StepRead && line != "$-1" {
			// No value has a line break, so the length is redundant.
			steps[i].Value, err = c.readRawLine()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runCommand returns the first line of the reply.
func (c redisConn) runCommand(args ...string) (string, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(args))
	for _, arg := range args {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(arg), arg)
	}
	if _, err := c.writer.Write(request); err != nil {
		return "", fmt.Errorf("%w: %w", node.ErrOutcomeUnknown, err)
	}
	return c.readLine()
}

// readLine converts an error reply to an error.
func (c redisConn) readLine() (string, error) {
	line, err := c.readRawLine()
	switch code, _, _ := strings.Cut(line, " "); {
	case errorsByRedisCode[code] != nil:
		return "", fmt.Errorf("%w: %s", errorsByRedisCode[code], line)
	case strings.HasPrefix(line, "-"):
		return "", fmt.Errorf("unexpected reply %q", line)
	}
	return line, err
}

func (c redisConn) readRawLine() (string, error) {
	line, err := c.reader.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("%w: %w", node.ErrOutcomeUnknown, err)
	}
	return strings.TrimSuffix(line, "\r\n"), nil
}
