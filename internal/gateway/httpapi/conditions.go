package httpapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/node"
)

func formatEntityTag(version node.Version) string { return `"` + version.String() + `"` }

// parseEntityTags returns the entity tags in header, or nil if it is absent. Quotes are optional, because
// the CLI prints versions without them.
func (rc *RequestContext) parseEntityTags(header string) (tags []string) {
	for _, line := range rc.r.Header.Values(header) {
		for tag := range strings.SplitSeq(line, ",") {
			tags = append(tags, strings.ReplaceAll(strings.TrimSpace(tag), `"`, ""))
		}
	}
	return tags
}

func anyMatches(tags []string, version node.Version, allowWeak bool) bool {
	return slices.ContainsFunc(tags, func(tag string) bool {
		return tag == "*" || tag == version.String() || allowWeak && tag == "W/"+version.String()
	})
}

// parseConditions rejects preconditions that the ring cannot check atomically with the write.
func (rc *RequestContext) parseConditions() ([]node.WriteOption, error) {
	match, noneMatch := rc.parseEntityTags("If-Match"), rc.parseEntityTags("If-None-Match")
	switch {
	case len(match)+len(noneMatch) == 0:
		return nil, nil
	case len(match)+len(noneMatch) > 1, noneMatch != nil && noneMatch[0] != "*":
		return nil, NewInvalidError("a write takes one condition: If-Match with one ETag or *, or If-None-Match: *")
	case noneMatch != nil:
		return []node.WriteOption{node.IfAbsent()}, nil
	case match[0] == "*":
		return []node.WriteOption{node.IfPresent()}, nil
	}
	var version node.Version
	if err := version.UnmarshalText([]byte(match[0])); err != nil {
		return nil, fmt.Errorf("%w: %w", node.ErrConditionFailed, err)
	}
	return []node.WriteOption{node.IfVersion(version)}, nil
}
