// Package password checks the passwords that clients send to a gateway.
package password

import (
	"crypto/sha256"
	"crypto/subtle"
)

// A Verifier holds the digest of the expected password. The zero Verifier accepts any password.
type Verifier struct{ digest *[sha256.Size]byte }

// NewVerifier returns a Verifier for expected. An empty password disables authentication.
func NewVerifier(expected string) Verifier {
	if expected == "" {
		return Verifier{}
	}
	return Verifier{new(sha256.Sum256([]byte(expected)))}
}

// IsRequired reports whether clients must authenticate.
func (v Verifier) IsRequired() bool { return v.digest != nil }

// Accepts compares digests in constant time, so that timing does not reveal the password's length either.
func (v Verifier) Accepts(password []byte) bool {
	if v.digest == nil {
		return true
	}
	digest := sha256.Sum256(password)
	return subtle.ConstantTimeCompare(digest[:], v.digest[:]) == 1
}
