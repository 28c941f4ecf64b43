package install

import (
	"bufio"
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyNamesFromTheIndexAreAccepted(t *testing.T) {
	for tool, cases := range map[string]struct{ accepted, refused []string }{
		"pip": {
			accepted: []string{
				"numpy", "zope.interface", "dask[array, dataframe]>=2024.1,<2027", "torch==2.1.0+cpu", "a (>=1)", "a == 1.*", "tar",
				`a; python_version < "3.10" and platform_machine != 'x86-64'`, "a==1 ; os_name == 'posix' --hash=sha256:ab --hash=sha256:cd",
			},
			refused: []string{
				"", ".", "./a", "/workspace/a", "a.whl", "a-1.0.tar.gz[b]", "a @ https://example.test/a.zip", "git+https://example.test/a",
				"file:a", "-e", "-ea", "-qi", "--index-url=x", "--extra-index-url", "-f", "--no-binary=:all:", "--target=a", "--python=a",
				"--config-settings=a", "--proxy=a", "--trusted-host=a", "--log=a", "--keyring-provider=subprocess", "--only", "-r",
				"a\n--index-url x", "a\r-f x", "a --no-binary a", "a; os_name=='a' -f b", "a==${PIP_INDEX_URL}", "a \\", "-", "--",
			},
		},
		"npm": {
			accepted: []string{"ms", "@types/node@^20.1", "a@latest", "a@>=1 <2 || 3.x", "lodash.merge@1.0.0-beta.1"},
			refused: []string{
				"", ".", "../a", "a.tgz", "a@b.tgz", "user/repo", "github:a/b", "a@file:b", "a@../b", "a@.", "a@~/b", "a@npm:b", "a@b/c",
				"https://example.test/a", "--registry=x", "--ignore-scripts=false", "--prefix=a", "--userconfig=a", "--script-shell=a", "-C",
			},
		},
	} {
		for _, word := range cases.accepted {
			if _, err := (&Request{Tool: tool, Words: []string{word}}).Check(); err != nil {
				t.Errorf("%s %q: %v", tool, word, err)
			}
		}
		for _, word := range cases.refused {
			requests := []Request{{Tool: tool, Words: []string{"a", word}}}
			if tool == "pip" {
				requests = append(requests, Request{Tool: tool, Requirements: []string{word}},
					Request{Tool: tool, Words: []string{"a"}, Constraints: []string{word}})
			}
			for _, r := range requests {
				if plan, err := r.Check(); err == nil {
					t.Errorf("%+v was accepted as %+v", r, plan)
				}
			}
		}
	}
	for _, r := range []Request{{Tool: "sh", Words: []string{"a"}}, {Tool: "pip"}, {Tool: "npm", Words: slices.Repeat([]string{"a"}, maxPackages+1)}} {
		if _, err := r.Check(); err == nil {
			t.Errorf("%.80v was accepted", r)
		}
	}
}

func TestOptionsAreWrittenAnew(t *testing.T) {
	plan, err := (&Request{Tool: "uv", Words: strings.Fields("-qqUv --progress-bar off a --only-binary=:none: b")}).Check()
	want := "uv pip install --only-binary :all: -r requirements.txt --quiet --upgrade"
	if got := strings.Join(plan.Argv, " "); err != nil || got != want || plan.Files["requirements.txt"] != "a\nb" {
		t.Errorf("got %q and %q, %v", got, plan.Files, err)
	}
}

func TestTheServerOutlivesBadClients(t *testing.T) {
	left := make(chan struct{})
	server, err := Listen(func(ctx context.Context, _ *Request, send func(Answer)) Answer {
		send(Answer{Stdout: "begun"})
		<-ctx.Done()
		close(left)
		return Answer{Verdict: Done}
	})
	if err != nil {
		t.Fatal(err)
	}
	ask := func(request, want string) {
		conn, err := net.Dial("unix", filepath.Join(server.Dir(), SocketName))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = conn.Write([]byte(request)) // the server may hang up on a long one
		if answer, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(answer, want) {
			t.Errorf("%.40q got %q", request, answer)
		}
	}
	for range maxClients + 1 {
		ask("[1]\n", "malformed")
	}
	ask(`{"tool": "`+strings.Repeat("a", maxRequestSize), "too large")
	ask("{}\n", "begun")
	<-left
	if err := server.Close(); err != nil {
		t.Error(err)
	}
}
