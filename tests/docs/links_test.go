package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")

	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinkTargetsExist(t *testing.T) {
	for _, page := range listPages(t, "*.md", "*/*.md", "examples/*/*.md") {
		for _, target := range listLinkTargets(t, page) {
			file, anchor, _ := strings.Cut(target, "#")
			if _, err := fs.Stat(repository, file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(listAnchors(t, file), anchor) {
				t.Errorf("%s links to %s, which is not a heading", page, target)
			}
		}
	}
}

func TestReadmeLinksEveryPage(t *testing.T) {
	linked := listLinkTargets(t, "README.md")
	for _, page := range listPages(t, "docs/*.md", "examples/*.md", "CHANGELOG.md") {
		if !slices.Contains(linked, page) {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func listPages(t *testing.T, patterns ...string) (all []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(repository, pattern) // the patterns are well formed
		all = append(all, found...)
	}
	if len(all) == 0 {
		t.Fatalf("no page matches %v", patterns)
	}
	return all
}

func readProse(t *testing.T, page string) string {
	text, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedBlock.ReplaceAllString(string(text), "")
}

// listLinkTargets returns a page's links into the repository, as paths from its root.
func listLinkTargets(t *testing.T, page string) (paths []string) {
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(readProse(t, page), ""), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			paths = append(paths, page+target)
		case !strings.Contains(target, "://"):
			paths = append(paths, path.Join(path.Dir(page), target))
		}
	}
	return paths
}

// listAnchors names a page's headings as GitHub does.
func listAnchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(readProse(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
