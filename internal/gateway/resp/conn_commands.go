package resp

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

func replyPing(c *conn, _ []kv.Step, args [][]byte) error {
	switch len(args) {
	case 1:
		c.out.writeStatus("PONG")
	case 2:
		c.out.writeBulk(args[1])
	default:
		return newArityError("ping")
	}
	return nil
}

func replyTime(c *conn, _ []kv.Step, _ [][]byte) error {
	now := time.Now()
	c.out.writeStrings(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}

func (c *conn) handleQuit([][]byte) error {
	c.quitting = true
	c.out.writeOK()
	return nil
}

func (c *conn) handleReset([][]byte) error {
	c.tx, c.name, c.out.resp3 = transaction{}, "", false
	c.selectFailed = false
	if !c.in.authPending { // otherwise RESET would extend the authentication deadline
		c.setAuthPending(c.server.password.IsRequired())
	}
	c.out.writeStatus("RESET")
	return nil
}

func (c *conn) handleHello(args [][]byte) error {
	version := int64(2)
	if c.out.resp3 {
		version = 3
	}
	if len(args) > 1 {
		var ok bool
		version, ok = parseInt(args[1])
		if !ok {
			return replyError("ERR Protocol version is not an integer or out of range")
		} else if version != 2 && version != 3 {
			return replyError("NOPROTO unsupported protocol version")
		}
	}
	if err := c.applyHelloOptions(args[min(2, len(args)):]); err != nil {
		return err
	}
	w := &c.out
	w.resp3 = version == 3
	w.writeMapHeader(7)
	for _, text := range [...]string{"server", "rondo", "version", redisVersion, "proto"} {
		w.writeString(text)
	}
	w.writeInteger(version)
	w.writeString("id")
	w.writeInteger(c.id)
	for _, text := range [...]string{"mode", "standalone", "role", "master", "modules"} {
		w.writeString(text)
	}
	w.writeArrayHeader(0)
	return nil
}

func (c *conn) applyHelloOptions(args [][]byte) error {
	var login [][]byte
	name := c.name
	for len(args) > 0 {
		switch {
		case matchesKeyword(args[0], "auth") && len(args) >= 3:
			login, args = args[1:3], args[3:]
		case matchesKeyword(args[0], "setname") && len(args) >= 2:
			if err := setLabel(&name, "Client names", args[1]); err != nil {
				return err
			}
			args = args[2:]
		default:
			return errorf("ERR Syntax error in HELLO option '%.128s'", args[0])
		}
	}
	if login != nil {
		if err := c.authenticate(login[0], login[1]); err != nil {
			return err
		}
	}
	if c.in.authPending {
		return replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the " +
			"RESP protocol version at the same time")
	}
	c.name = name
	return nil
}

func setLabel(label *string, description string, value []byte) error {
	if slices.ContainsFunc(value, func(b byte) bool { return b < '!' || b > '~' }) {
		return errorf("ERR %s cannot contain spaces, newlines or special characters.", description)
	}
	*label = string(value)
	return nil
}

var clientArity = map[string]int{"id": 2, "getname": 2, "info": 2, "setname": 3, "setinfo": 4}

func (c *conn) handleClient(args [][]byte) error {
	sub := toLower(args[1])
	if arity, ok := clientArity[sub]; !ok {
		return newSubcommandError(args)
	} else if len(args) != arity {
		return newArityError("client|" + sub)
	}
	switch sub {
	case "id":
		c.out.writeInteger(c.id)
	case "getname":
		c.out.writeValue(&command.Result{Found: c.name != "", Value: []byte(c.name)})
	case "info":
		c.out.writeVerbatim(fmt.Sprintf("id=%d addr=%s laddr=%s name=%s db=0 user=default lib-name=%s lib-ver=%s\n",
			c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), c.name, c.library, c.libVersion))
	case "setname":
		c.out.writeOK()
		return setLabel(&c.name, "Client names", args[2])
	case "setinfo":
		label := map[string]*string{"lib-name": &c.library, "lib-ver": &c.libVersion}[toLower(args[2])]
		if label == nil {
			return errorf("ERR Unrecognized option '%.128s'", args[2])
		}
		c.out.writeOK()
		return setLabel(label, string(args[2]), args[3])
	}
	return nil
}
