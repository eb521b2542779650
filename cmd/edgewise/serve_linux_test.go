package main

import (
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const (
	namedRanker = "ranker.pt2 --input x=named.csv --input edge_index=names.csv "
	askForCy    = `{"nodes": ["cy"]}`
)

// outputOfCy is the bias and half of cy's own 4. An edge from al makes the 4 a sum of 4 over 2 and 1 over √(2·2).
func outputOfCy(s *server) float64 {
	outputs := append(s.numbers("POST /predict", askForCy), math.NaN())
	return math.Round(outputs[0]*1e4) / 1e4
}

func TestServeReloadsWithoutDroppingARequest(t *testing.T) {
	retrained := read("../../model/testdata/cases/retrained.safetensors")
	inModelFixtures(t)
	writeFiles(t, map[string]string{"weights": read("ranker.pt2")})
	s := startServer(t, namedRanker+"--weights weights")

	const before, after = 2.25, 3.25
	s.ask("POST /edges", `{"src": ["al"], "dst": ["cy"]}`)
	var isDone atomic.Bool
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			for !isDone.Load() && !t.Failed() {
				if got := outputOfCy(s); got != before && got != after {
					t.Errorf("got %v during the reloads", got)
				}
			}
		})
	}
	for _, step := range []struct {
		file, logged string
		want         float64
	}{{retrained[:100], "reloading failed", before}, {retrained, "msg=reloaded", after}} {
		writeFiles(t, map[string]string{"weights": step.file})
		expect.NoError(t, s.cmd.Process.Signal(syscall.SIGHUP))
		s.await(step.logged)
		if got := outputOfCy(s); got != step.want {
			t.Errorf("after %q the output is %v, want %v", step.logged, got, step.want)
		}
	}
	isDone.Store(true)
	clients.Wait()
	s.stop()

	if got := outputOfCy(startServer(t, namedRanker+"--weights weights")); got != after {
		t.Errorf("a restart with the new weights gives %v, want %v", got, after)
	}
}

func TestServeRefusesBeforeItListens(t *testing.T) {
	files := map[string]string{"norm.pt2": read("../../model/testdata/torch2.8/sage_layer_norm.pt2"), "blank": " \n"}
	inModelFixtures(t)
	writeFiles(t, files)
	const inputs = " --input x=x.csv --input edge_index="
	for line, want := range map[string]string{
		"norm.pt2" + inputs + "pair.csv":                   "depends on the whole graph",
		"ranker.pt2" + inputs + "far.npy":                  "only 3",
		"ranker.pt2" + inputs + "pair.csv --max-edges 0":   "--max-edges must be",
		"ranker.pt2" + inputs + "pair.csv --max-memory 10": "memory",
		namedRanker + "--state=":                           "--state is empty",
		namedRanker + "--state x.csv":                      "it is a file",
		namedRanker + "--token-file blank":                 "blank must hold a token",
		namedRanker + "--token-file missing":               "--token-file",
		// The check comes before the model is read, so nothing ever listens there.
		"missing.pt2 --listen 0.0.0.0:0": "--token-file",
		"missing.pt2 --listen :0":        "--behind-proxy",
	} {
		checkRefusal(t, serveLine+line, want)
	}
}

func TestServeChecksWhoIsAsking(t *testing.T) {
	inModelFixtures(t)
	writeFiles(t, map[string]string{"token": "\ufeffs3cret\r\n"})
	foreign := []string{"Host", "other.invalid", "Origin", "http://other.invalid"}
	withToken := []string{"Authorization", "Bearer s3cret"}
	for line, wanted := range map[string][3]int{
		serveLine + namedRanker:                            {200, 421, 200},
		serveLine + namedRanker + "--behind-proxy":         {200, 200, 200},
		serveLine + namedRanker + "--token-file token":     {401, 421, 200},
		"EDGEWISE_TOKEN=s3cret " + serveLine + namedRanker: {401, 421, 200},
	} {
		s := startLine(t, line)
		for i, headers := range [][]string{nil, foreign, withToken} {
			if status, answer := s.send("POST /predict", askForCy, headers...); status != wanted[i] {
				t.Errorf("%s: %q gets %d %s, want %d", line, headers, status, answer, wanted[i])
			}
		}
		s.kill()
	}
}

func TestServeMakesItsStateAtTheFirstUpdate(t *testing.T) {
	inModelFixtures(t)
	const edge, without, with = `{"src": ["al"], "dst": ["cy"]}`, 3, 2.25
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	for _, c := range []struct {
		flags, folder string
		want          float64
	}{{"--state none", "", without}, {"--state a/b", "a/b", with}, {"", "ranker.pt2.state", with}} {
		s := startServer(t, namedRanker+c.flags)
		if outputOfCy(s) != without || exists(c.folder) {
			t.Errorf("%q has a state before any update", c.flags)
		}
		s.ask("POST /edges", edge)
		s.kill()

		s = startServer(t, namedRanker+c.flags)
		if got := outputOfCy(s); got != c.want || exists(c.folder) != (c.folder != "") || exists("none") {
			t.Errorf("after a restart, %q gives %v, want %v and the folder %q", c.flags, got, c.want, c.folder)
		}
		s.kill()
	}
}

func TestServeContinuesOnlyItsOwnInputs(t *testing.T) {
	inModelFixtures(t)
	first, second := startServer(t, namedRanker), startServer(t, namedRanker)
	first.ask("POST /edges", `{"src": ["al"], "dst": ["cy"]}`)
	checkRefusal(t, serveLine+namedRanker, "another server holds it; --state")
	for range 2 { // The second server has not seen that update, whether the first one still runs or not.
		if status, answer := second.send("POST /edges", `{"src": ["bo"], "dst": ["cy"]}`); status != http.StatusInsufficientStorage {
			t.Errorf("a second server's update gets %d %s", status, answer)
		}
		first.kill()
	}

	features, edges := read("named.csv"), read("names.csv")
	for want, files := range map[string]map[string]string{
		"the features x differ":       {"named.csv": strings.Replace(features, "cy,4", "cy,5", 1), "names.csv": edges},
		"the nodes x differ":          {"named.csv": strings.Replace(features, "cy", "di", 1), "names.csv": edges},
		"the edges edge_index differ": {"named.csv": features, "names.csv": edges + "al,cy\n"},
	} {
		writeFiles(t, files)
		checkRefusal(t, serveLine+namedRanker, want)
	}

	// The same data may be saved in another way, and under another name.
	writeFiles(t, map[string]string{"x.csv": "\ufeff" + strings.ReplaceAll(features, "\n", "\r\n"), "names.csv": edges})
	if got := outputOfCy(startServer(t, "ranker.pt2 --input x=x.csv --input edge_index=names.csv")); got != 2.25 {
		t.Errorf("the output is %v, without the update", got)
	}
}
