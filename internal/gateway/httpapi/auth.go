package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// setSecurityHeaders stops browsers from executing or embedding a response. Only pages relax the policy.
func setSecurityHeaders(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}

func (s *Server) authorize(rc *RequestContext, access AccessLevel) error {
	anyHost := s.config.AnyHost && s.password.IsRequired()
	switch {
	case !anyHost && !isLoopbackHost(rc.r.Host):
		// DNS rebinding: another site can resolve its own name to 127.0.0.1.
		return newAPIError(http.StatusForbidden, "forbidden", "this gateway answers only to localhost and loopback addresses, not to the Host %q", rc.r.Host)
	case isCrossOrigin(rc.r) && (access != AccessLinkable || rc.r.Header.Get("Sec-Fetch-Dest") != "document"):
		return newAPIError(http.StatusForbidden, "forbidden", "cross-origin requests are rejected")
	case s.config.DenyReason != "" && access != AccessPublic && access != AccessMonitoring:
		return newAPIError(http.StatusForbidden, "forbidden", "%s", s.config.DenyReason)
	case s.password.IsRequired() && access != AccessPublic && !s.password.Accepts([]byte(extractPassword(rc.r))):
		rc.w.Header().Set("WWW-Authenticate", `Basic realm="Rondo", charset="UTF-8"`)
		return newAPIError(http.StatusUnauthorized, "unauthorized", "the password is missing or wrong; send it as a Bearer token, or by Basic authentication with any user name")
	}
	return nil
}

func isLoopbackHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback()
	}
	// Browsers always send Host, but HTTP/1.0 probes omit it.
	return host == "" || strings.EqualFold(strings.TrimSuffix(name, "."), "localhost")
}

// isCrossOrigin prefers Sec-Fetch-Site, which stays correct behind a proxy that rewrites Host. Over plain
// HTTP a browser may send only Origin.
func isCrossOrigin(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin":
		return false
	case "same-site", "cross-site":
		return true
	}
	origin := r.Header.Get("Origin")
	return origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host)
}

func extractPassword(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	_, password, _ := r.BasicAuth()
	return password
}
