package node

import (
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/command"
)

// A WriteOption adds an expiry or a condition to a write. A write whose
// condition does not hold returns ErrConditionFailed.
type WriteOption func(*writeOptions)

type writeOptions struct {
	ttl       *time.Duration
	expires   *time.Time
	keepTTL   bool
	ifAbsent  bool
	ifPresent bool
	ifVersion *Version
	ifExpiry  *time.Time
	ifValue   *string
}

// WithTTL makes the key expire ttl after the write.
func WithTTL(ttl time.Duration) WriteOption { return func(o *writeOptions) { o.ttl = &ttl } }

// ExpiresAt makes the key expire at t. The zero time means never.
func ExpiresAt(t time.Time) WriteOption { return func(o *writeOptions) { o.expires = &t } }

// KeepTTL makes a put keep the key's current expiry.
func KeepTTL() WriteOption { return func(o *writeOptions) { o.keepTTL = true } }

// IfAbsent writes only if the key does not exist.
func IfAbsent() WriteOption { return func(o *writeOptions) { o.ifAbsent = true } }

// IfPresent writes only if the key exists.
func IfPresent() WriteOption { return func(o *writeOptions) { o.ifPresent = true } }

// IfVersion writes only if the key has version v: a compare-and-swap.
func IfVersion(v Version) WriteOption { return func(o *writeOptions) { o.ifVersion = &v } }

// IfValue writes only if the key exists and has value. It does not retain the slice.
func IfValue(value []byte) WriteOption {
	expected := string(value)
	return func(o *writeOptions) { o.ifValue = &expected }
}

// IfExpiry writes only if the key exists and expires at t. The zero time matches no expiry.
func IfExpiry(t time.Time) WriteOption { return func(o *writeOptions) { o.ifExpiry = &t } }

func collectOptions(options []WriteOption) *writeOptions {
	o := new(writeOptions)
	for _, option := range options {
		option(o)
	}
	return o
}

func (o *writeOptions) countExpiryOptions() int {
	return countTrue(o.ttl != nil, o.expires != nil, o.keepTTL)
}

func (o *writeOptions) isConditional() bool {
	return o.ifAbsent || o.ifPresent || o.ifVersion != nil || o.ifExpiry != nil || o.ifValue != nil
}

func unixMilli(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, t.UnixMilli())
}

func (o *writeOptions) apply(c *command.Command) error {
	switch {
	case o.countExpiryOptions() > 1:
		return apierror.Invalidf("WithTTL, ExpiresAt and KeepTTL are mutually exclusive")
	case o.ifVersion != nil && o.ifExpiry != nil:
		return apierror.Invalidf("IfVersion and IfExpiry are mutually exclusive")
	case o.ifAbsent && (o.ifPresent || o.ifVersion != nil || o.ifExpiry != nil || o.ifValue != nil):
		return apierror.Invalidf("IfAbsent cannot be combined with IfPresent, IfVersion, IfValue or IfExpiry")
	case o.ifValue != nil && len(*o.ifValue) > MaxValueSize:
		return fmt.Errorf("the value of IfValue is %w: %d bytes, and the limit is 16 MiB", ErrTooLarge, len(*o.ifValue))
	case o.ttl != nil && *o.ttl <= 0:
		return apierror.Invalidf("TTL must be greater than 0, got %v", *o.ttl)
	case o.ttl != nil:
		c.Expiry = command.Expiry{Mode: command.ExpiryRelative, Millis: int64((*o.ttl-1)/time.Millisecond + 1)}
	case o.expires != nil && o.expires.IsZero():
		c.Expiry.Mode = command.ExpiryNever
	case o.expires != nil:
		c.Expiry = command.Expiry{Mode: command.ExpiryAbsolute, Millis: unixMilli(*o.expires)}
	case o.keepTTL:
		c.Expiry.Mode = command.ExpiryKeep
	}
	switch {
	case o.ifVersion != nil:
		c.Conditions, c.Version = command.IfVersion, *o.ifVersion
	case o.ifExpiry != nil:
		c.Conditions, c.End = command.IfExpiry, unixMilli(*o.ifExpiry)
	case o.ifAbsent:
		c.Conditions = command.IfAbsent
	case o.ifPresent:
		c.Conditions = command.IfPresent
	}
	if o.ifValue != nil {
		c.Conditions, c.Expected = c.Conditions|command.IfValue, []byte(*o.ifValue)
	}
	return nil
}

func countTrue(flags ...bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}
