// Package dashboard serves the dashboard and the playground, as extra routes of the HTTP gateway.
package dashboard

import (
	"embed"
	"io/fs"
	"path"

	"github.com/rondo/rondo/internal/gateway/httpapi"
)

//go:embed pages
var files embed.FS

// NewRoutes returns the routes for browsers. demo, if not nil, lets the dashboard start and stop peers.
// Paths under /ui/ may change in any version.
func NewRoutes(demo Demo) []httpapi.Route {
	routes := []httpapi.Route{
		{Method: "GET", Path: "/", Handle: httpapi.NewFileHandler(files, "pages/dashboard.html"), Access: httpapi.AccessLinkable},
		{Method: "GET", Path: "/playground", Handle: httpapi.NewFileHandler(files, "pages/playground.html"), Access: httpapi.AccessLinkable},
		{Method: "GET", Path: "/ui/overview", Handle: newOverviewHandler(demo)},
		{Method: "GET", Path: "/ui/plan", Params: planParams, Handle: newPlayground().getPlan},
	}
	assets, _ := fs.Glob(files, "pages/*") // the pattern is well formed
	for _, name := range assets {
		if path.Ext(name) != ".html" {
			routes = append(routes, httpapi.Route{Method: "GET", Path: "/ui/" + path.Base(name), Handle: httpapi.NewFileHandler(files, name)})
		}
	}
	return append(routes, newDemoRoutes(demo)...)
}
