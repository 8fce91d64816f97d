package httpapi

import (
	"embed"
	"path"
)

//go:embed openapi.json
var openAPIFile embed.FS

// pagePolicy restricts a page to scripts and resources from this server. Trusted Types without a policy
// prevents any string from being inserted as HTML.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes is hard-coded, because package mime depends on the host's configuration.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".json": "application/json",
	".svg":  "image/svg+xml",
}

// NewFileHandler returns a handler that serves the file name of files, under pagePolicy.
func NewFileHandler(files embed.FS, name string) func(*RequestContext) error {
	return func(rc *RequestContext) error {
		content, err := files.ReadFile(name)
		if err != nil {
			return err
		}
		rc.w.Header().Set("Content-Security-Policy", pagePolicy)
		return rc.send(contentTypes[path.Ext(name)], content)
	}
}
