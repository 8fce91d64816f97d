package node_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestInvalidConfigReportsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	for _, c := range []struct {
		cause  string
		config node.Config
	}{
		{"copies", node.Config{Copies: -1}},
		{"copies", node.Config{Copies: node.MaxCopies + 1}},
		{"vnodes", node.Config{VNodes: -1}},
		{"weight", node.Config{Weight: -1}},
		{"weight", node.Config{Weight: math.NaN()}},
		{"positions", node.Config{VNodes: node.MaxPositions, Weight: 2}},
		{"memory limit", node.Config{MaxMemory: -1}},
		{"nonsense", node.Config{Listen: []string{"nonsense"}}},
		{"nonsense", node.Config{Announce: []string{"nonsense"}}},
		{"nonsense", node.Config{Bootstrap: []string{"nonsense"}}},
		{"rondo keygen", node.Config{Listen: []string{"0.0.0.0:0"}}},
		{"ring key", node.Config{RingKey: []byte("short")}},
	} {
		c.config.Data = filepath.Join(t.TempDir(), "data")
		_, err := node.Start(r.Ctx, r.CompleteConfig(c.config))
		r.AssertErrorIs(err, node.ErrInvalid)
		if !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q does not name %q", err, c.cause)
		}
		if _, statErr := os.Stat(c.config.Data); !errors.Is(statErr, fs.ErrNotExist) {
			t.Errorf("the data directory was created despite %q", err)
		}
	}
	r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.Ctx, node.DialConfig{})), node.ErrInvalid)
	r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.Ctx, node.DialConfig{Peers: []string{"nonsense"}})), node.ErrInvalid)
	r.AssertErrorIs(nodetest.ExtractError(node.ParseRingKey([]byte("nonsense"))), node.ErrInvalid)
}

func TestReadRingKey(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	path, text := filepath.Join(t.TempDir(), "ring.key"), node.NewRingKey()
	r.AssertErrorIs(nodetest.ExtractError(node.ReadRingKey(path)), node.ErrInvalid)
	r.AssertNoError(os.WriteFile(path, nil, 0o600))
	r.AssertErrorIs(nodetest.ExtractError(node.ReadRingKey(path)), node.ErrInvalid)

	r.AssertNoError(os.WriteFile(path, []byte(text+"\r\n"), 0o600))
	expected, err := node.ParseRingKey([]byte(text))
	r.AssertNoError(err)
	for path, expected := range map[string][]byte{path: expected, "": nil} {
		if got, err := node.ReadRingKey(path); err != nil || !bytes.Equal(got, expected) {
			t.Errorf("%q returned %x (%v), expected %x", path, got, err, expected)
		}
	}
}
