package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A Route is one method on one path. http.ServeMux is unsuitable, because it cleans paths and would
// redirect a key such as "a//b" to another key.
type Route struct {
	Method string
	Path   string   // may end in keyPattern
	Params []string // accepted query parameters
	Handle func(*RequestContext) error
	Access AccessLevel
}

const keyPattern = "{key}"

// An AccessLevel determines which checks a request must pass.
type AccessLevel int

// The access levels.
const (
	AccessProtected  AccessLevel = iota // the default: needs the password, if there is one
	AccessLinkable                      // protected, but another site may link to it
	AccessMonitoring                    // protected, but exempt from Config.DenyReason
	AccessPublic                        // unauthenticated, for health checks
)

func (s *Server) apiRoutes() []Route {
	return []Route{
		{"GET", "/v1/keys", []string{"prefix", "cursor", "limit", "timeout"}, WithRing(listKeys), AccessProtected},
		{"GET", "/v1/keys/{key}", []string{"key", "stale", "timeout"}, WithRing(getKey), AccessProtected},
		{"PUT", "/v1/keys/{key}", []string{"key", "ttl", "timeout"}, WithRing(putKey), AccessProtected},
		{"DELETE", "/v1/keys/{key}", []string{"key", "timeout"}, WithRing(deleteKey), AccessProtected},
		{"POST", "/v1/incr/{key}", []string{"key", "by", "ttl", "timeout"}, WithRing(incrementKey), AccessProtected},
		{"POST", txnPath, []string{"timeout"}, WithRing(runTxn), AccessProtected},
		{"GET", "/v1/lookup/{key}", []string{"key", "timeout"}, WithRing(lookUpKey), AccessProtected},
		{"GET", "/v1/status", []string{"peer", "timeout"}, WithRing(getStatus), AccessProtected},
		{"GET", "/v1/ring", []string{"timeout"}, WithRing(getRing), AccessProtected},
		{"GET", "/healthz", nil, getHealth, AccessPublic},
		{"GET", "/readyz", nil, WithRing(getReadiness), AccessPublic},
		{"GET", "/metrics", nil, getMetrics, AccessMonitoring},
		{"GET", "/openapi.json", nil, NewFileHandler(openAPIFile, "openapi.json"), AccessLinkable},
	}
}

func (r *Route) match(path string) (key string, ok bool) {
	if prefix, keyed := strings.CutSuffix(r.Path, keyPattern); keyed {
		return strings.CutPrefix(path, prefix)
	}
	return "", path == r.Path
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	conn := getConn(r.Context())
	if !conn.startRequest() {
		panic(http.ErrAbortHandler) // the connection was closed as idle, so its client cannot learn the outcome
	}
	rc := &RequestContext{server: s, w: w, r: r, conn: conn, usedBytes: conn.computeHeaderSize()}
	defer rc.finish()
	setSecurityHeaders(w.Header())
	// Needed for rejected requests too, because net/http then drains part of the body.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
	if err := s.dispatch(rc); err != nil {
		rc.sendError(err)
	}
}

func (s *Server) dispatch(rc *RequestContext) error {
	route, routeErr := s.findRoute(rc)
	isProbe := route.Access == AccessPublic || route.Access == AccessMonitoring
	if client := rc.conn.client; client.IsSurplus() {
		rc.w.Header().Set("Connection", "close")
		if !isProbe {
			client.RecordRejection()
			return NewUnavailableError("nothing was changed, because the peer has reached its connection limit; try again, or use another peer")
		}
	}
	if err := s.authorize(rc, route.Access); err != nil {
		return err
	}
	if routeErr != nil {
		return routeErr
	}
	if err := rc.parseQuery(route); err != nil {
		return err
	}
	if !isProbe && !strings.HasSuffix(route.Path, keyPattern) && route.Path != txnPath {
		if err := rc.reserve(reportBytes); err != nil {
			return err
		}
	}
	return route.Handle(rc)
}

func (s *Server) findRoute(rc *RequestContext) (Route, error) {
	var allowed []string
	for _, route := range s.routes {
		key, ok := route.match(rc.r.URL.Path)
		if !ok {
			continue
		}
		if route.Method == rc.r.Method || route.Method == http.MethodGet && rc.r.Method == http.MethodHead {
			rc.key = key
			return route, nil
		}
		allowed = append(allowed, route.Method)
	}
	if allowed == nil {
		return Route{}, newAPIError(http.StatusNotFound, "no_such_path", "no such path; keys are under /v1/keys/, and /openapi.json lists the rest")
	}
	methods := strings.Join(allowed, ", ")
	rc.w.Header().Set("Allow", methods)
	return Route{}, newAPIError(http.StatusMethodNotAllowed, "invalid", "this path takes only %s, not %s", methods, rc.r.Method)
}

// parseQuery rejects unknown parameters, so that a misspelled ttl is not silently ignored. Routes without
// params ignore the query.
func (rc *RequestContext) parseQuery(route Route) (err error) {
	if route.Params == nil {
		return nil
	}
	rc.Query, err = url.ParseQuery(rc.r.URL.RawQuery)
	if err != nil {
		return NewInvalidError("the query is not percent-encoded: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(rc.Query)) {
		if !slices.Contains(route.Params, name) {
			return NewInvalidError("unknown parameter %q; this request takes %s", name, strings.Join(route.Params, ", "))
		}
		if len(rc.Query[name]) > 1 {
			return NewInvalidError("the parameter %s is given twice", name)
		}
	}
	// Clients remove the path segments "." and "..", however they are encoded.
	if rc.Query.Has("key") {
		if rc.key != "" {
			return NewInvalidError("give the key in the path or as a parameter, not both")
		}
		rc.key = rc.Query.Get("key")
	}
	rc.timeout, err = rc.ParseParam("timeout", 0, "a duration above zero and up to 1m, such as 2s", WithRange(time.ParseDuration, 1, maxTimeout))
	return err
}
