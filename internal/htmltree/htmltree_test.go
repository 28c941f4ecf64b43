package htmltree

import (
	"fmt"
	"strings"
	"testing"
)

func TestBounds(t *testing.T) {
	reopened := "<p>"
	for i := range 100 {
		reopened += fmt.Sprintf("<b id=%d>", i)
	}
	for source, want := range map[string]bool{
		"<table>" + strings.Repeat("<tr><td><b>a</b></td><td><i>1</i></td></tr>", 2000): true,
		reopened + strings.Repeat("<p>x", 2000):                                         false,
		strings.Repeat("<div>", 600):                                                    false,
	} {
		if got := Parse(source) != nil; got != want {
			t.Errorf("%.30s: parsed is %v", source, got)
		}
	}
}
