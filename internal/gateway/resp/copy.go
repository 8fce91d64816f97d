package resp

import (
	"bytes"

	"github.com/rondo/rondo/internal/protocol/command"
)

const errNoSuchKey replyError = "ERR no such key"

// A copyResult says what addCopy has found.
type copyResult uint8

const (
	copied copyResult = iota
	sourceAbsent
	destinationExists
)

// addCopy plans a write of source's value and expiry to destination.
func addCopy(p *planner, source, destination []byte, mayReplace bool) (copyResult, error) {
	sourceKey, destinationKey := qualifyKey(source), qualifyKey(destination)
	if !mayReplace {
		if err := p.tx.Load(sourceKey, destinationKey); err != nil {
			return sourceAbsent, err
		}
	}
	original, err := p.tx.Get(sourceKey)
	if err != nil || !original.Found {
		return sourceAbsent, err
	}
	if !mayReplace || sourceKey == destinationKey {
		if existing, err := p.tx.Get(destinationKey); err != nil || existing.Found {
			return destinationExists, err
		}
	}
	p.add(destination, command.Command{Kind: command.KindPut, Value: original.Value, Expiry: p.tx.ExpiryOf(sourceKey)})
	return copied, nil
}

// addRename is addCopy, followed by a delete of the source.
func addRename(p *planner, args [][]byte, mayReplace bool) (copyResult, error) {
	result, err := addCopy(p, args[1], args[2], mayReplace)
	switch {
	case err != nil:
	case result == sourceAbsent:
		err = errNoSuchKey
	case result == copied:
		p.add(args[1], command.Command{Kind: command.KindDelete})
	}
	return result, err
}

func (r copyResult) selectReply() replyFunc {
	if r == copied {
		return replySuccess
	}
	return replyZero
}

func planRename(p *planner, args [][]byte) (replyFunc, error) {
	_, err := addRename(p, args, true)
	return replyOK, err
}

func planRenameNX(p *planner, args [][]byte) (replyFunc, error) {
	result, err := addRename(p, args, false)
	return result.selectReply(), err
}

func planCopy(p *planner, args [][]byte) (replyFunc, error) {
	mayReplace := false
	for i := 3; i < len(args); i++ {
		switch {
		case matchesKeyword(args[i], "replace"):
			mayReplace = true
		case matchesKeyword(args[i], "db") && i+1 < len(args):
			i++
			if err := validateDatabaseIndex(args[i]); err != nil {
				return nil, err
			}
		default:
			return nil, errSyntax
		}
	}
	if bytes.Equal(args[1], args[2]) {
		return nil, replyError("ERR source and destination objects are the same")
	}
	result, err := addCopy(p, args[1], args[2], mayReplace)
	return result.selectReply(), err
}
