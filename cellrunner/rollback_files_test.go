package cellrunner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// stores gives SQLite, DuckDB and a text file one interface, with rows that are numbers.
const stores = `import duckdb, os, sqlite3

class Database:
    def __init__(self, name):
        self.pending = []
        if name.endswith(".duckdb"):
            self.con = duckdb.connect(name, config={"threads": 2})
        else:
            self.con = sqlite3.connect(name, isolation_level=None)
            self.con.execute("PRAGMA journal_mode=" + name.partition(".")[2])
            self.con.execute("PRAGMA cache_size=2")  # so that a transaction spills into the file
        self.con.execute("CREATE TABLE IF NOT EXISTS t (n INT, padding TEXT)")
    def write(self, n):
        if not self.pending:
            self.con.execute("BEGIN")
        self.con.execute("INSERT INTO t VALUES (?, ?)", (n, "x" * (n % 3 * 20000)))
        self.pending.append(n)
    def commit(self):
        self.con.execute("COMMIT" if self.pending else "SELECT 1")
        done, self.pending = self.pending, []
        return done
    def close(self):
        self.con.close()
    def rows(self):
        return [n for n, in self.con.execute("SELECT n FROM t").fetchall()]

class Text:
    def __init__(self, name):
        self.pending, self.file = [], open(name, "r+" if os.path.exists(name) else "w")
        self.file.seek(0, 2)
    def write(self, n):
        self.file.write(f"{n}\n")
        self.pending.append(n)
    def commit(self):
        self.file.flush()
        done, self.pending = self.pending, []
        return done
    def close(self):
        self.file.close()
    def rows(self):
        return list(map(int, open(self.file.name)))

def connect(name):
    return (Text if name.endswith(".txt") else Database)(name)

stores = {}`

// history plays random steps on one kernel, and knows what each file must hold.
type history struct {
	t         *testing.T
	k         *cellrunner.Kernel
	names     []string
	committed map[string][]int
	log       []string
}

func (h *history) do(code string) *result {
	r := run(h.t, h.k, cell{Code: code})
	h.log = append(h.log, fmt.Sprintf("%q: %s", code, describe(r)))
	if r.StateLost {
		h.t.Fatal("the variables are gone")
	}
	// A store that the rollback does not name must go on working, and one that it names must refuse.
	said := r.Stdout + fmt.Sprint(r.Failure())
	for _, name := range h.names {
		if strings.Contains(said, "Open each again") && strings.Contains(said, "/"+name) {
			if run(h.t, h.k, cell{Code: fmt.Sprintf("stores[%q].write(-1)", name)}).Error == nil {
				h.t.Fatalf("%s took a write after it was closed", name)
			}
			ok(h.t, h.k, fmt.Sprintf("stores[%q] = connect(%[1]q)", name))
		}
	}
	return r
}

// commit runs a commit, and then more in the same cell.
func (h *history) commit(name, more string) {
	r := h.do(fmt.Sprintf("print('committed', *stores[%q].commit())\n%s", name, more))
	rows, found := strings.CutPrefix(r.Stdout, "committed")
	equal(h.t, found, true)
	for row := range strings.FieldsSeq(rows) {
		n, err := strconv.Atoi(row)
		must(h.t, err)
		h.committed[name] = append(h.committed[name], n)
	}
}

func TestNothingCommittedIsLostToARollback(t *testing.T) {
	seed, err := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	if err != nil {
		seed = 1
	} else if seed == 0 {
		seed = rand.Uint64()
	}
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Rollback, cfg.Shell = true, cellrunner.ShellPlain
		h := &history{t: t, k: kernel(t, cfg), names: []string{"a.WAL", "b.DELETE", "c.duckdb", "d.txt"}, committed: map[string][]int{}}
		defer func() {
			if t.Failed() {
				t.Logf("RAPID_SEED=%d\n%s", seed, strings.Join(h.log, "\n"))
			}
		}()
		ok(t, h.k, stores)
		for _, name := range h.names {
			ok(t, h.k, fmt.Sprintf("stores[%q] = connect(%[1]q)", name))
		}
		ok(t, h.k, "%kern checkpoint 0\n%kern checkpoint 1")

		random := rand.New(rand.NewPCG(seed, uint64(len(cfg.Engine))))
		for step := range 80 {
			name := h.names[random.IntN(len(h.names))]
			write := fmt.Sprintf("stores[%q].write(%d)\n", name, step)
			switch random.IntN(10) {
			case 0, 1, 2, 3:
				equal(t, h.do(write).Success, true)
			case 4, 5:
				h.commit(name, "")
			case 6:
				equal(t, h.do(fmt.Sprint("%kern checkpoint ", random.IntN(2))).Success, true)
			case 7:
				equal(t, h.do(fmt.Sprint("%kern rollback ", random.IntN(2))).Success, true)
			case 8:
				wantError(t, h.do(write+segfault), "InterpreterDied", 139, "rolled back")
			case 9:
				h.commit(name, write+segfault)
			}
		}
		for _, name := range h.names {
			h.commit(name, fmt.Sprintf("stores[%q].close()", name))
			slices.Sort(h.committed[name])
			equal(t, ok(t, h.k, fmt.Sprintf("print(*sorted(connect(%q).rows()), end='')", name)), strings.Trim(fmt.Sprint(h.committed[name]), "[]"))
		}
	})
}
