package serve

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/nn"
)

func durable(t *testing.T, folder string) *Server {
	limits := usual
	limits.Pending = 64
	config := Config{Naming: withIDs("al", "bo", "cy"), Limits: limits, State: folder}
	return start(t, weightedSum(smallGraph(), 0, nn.PredictorConfig{}), config)
}

func withKey(key string) []string { return []string{"Idempotency-Key", key} }

// history has an update of each sort. The folder testdata/state1 holds its outcome.
var history = []exchange{
	{addNodes, `{"ids": ["dé", 7], "features": {"x": [[3, 4], [5, 6]], "type": [1, 0]}}`, 200, `{"nodes":["dé",7]}`},
	{addEdges, `{"src": ["dé", "dé", 7], "dst": ["al", "al", "bo"], "features": [1, 2, 0.25]}`, 200, `{"edges":5}`},
	{remove, `{"src": ["dé", "cy"], "dst": ["al", "bo"]}`, 200, `{"edges":3}`},
	{set, `{"nodes": ["al"], "features": {"x": [[-1, 0.5]]}}`, 200, `{"changed":1}`},
	{set, `{"src": ["al"], "dst": ["bo"], "features": [4]}`, 200, `{"edges":3}`},
}

var outcome = []exchange{
	{predict, `{"nodes": ["al", "bo", "dé", "7"]}`, 200, `{"outputs":[[5,8.5],[7.25,23.5],[1003,1004],[5,6]]}`},
	{"GET /healthz", "", 200, `{"status":"ok","hops":1,"nodes":{"user":5},"edges":{"edges":3}}`},
}

func sendHistory(t *testing.T, s *Server) {
	t.Helper()
	for i, e := range history {
		checkWith(t, s, withKey(fmt.Sprint("key ", i)), e)
	}
}

func TestAnUpdateThatIsSentAgainGetsItsFirstAnswer(t *testing.T) {
	for _, folder := range []string{"", t.TempDir()} {
		s := durable(t, folder)
		for range 2 {
			sendHistory(t, s)
			check(t, s, outcome...)
		}
		checkWith(t, s, withKey("key 4"),
			exchange{set, `{"features":{"w":[4.0]},"dst":["bo"],"src":["al"],"relation":"edges"}`, 200, `{"edges":3}`},
			exchange{set, `{"src": ["al"], "dst": ["bo"], "features": [5]}`, 422, "another update"},
			exchange{addEdges, `{"src": ["al"], "dst": ["bo"], "features": [4]}`, 422, "another update"})
		checkWith(t, s, withKey(""), exchange{remove, `{"src": ["al"], "dst": ["bo"]}`, 400, "not empty"})
		check(t, s, outcome...)

		// An update that was refused has not used its key up.
		checkWith(t, s, withKey("new"),
			exchange{remove, `{"src": ["bo"], "dst": ["al"]}`, 404, "pair 0"},
			exchange{remove, `{"src": ["al"], "dst": ["bo"]}`, 200, `{"edges":2}`})
	}
}

// The fixture is what the first release with a state has stored. It must never be written again.
func TestFormat1StillOpens(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	expect.NoError(t, os.CopyFS(folder, os.DirFS("testdata/state1")))
	s := durable(t, folder)
	check(t, s, outcome...)
	sendHistory(t, s)
	check(t, s, outcome...)

	check(t, s, exchange{remove, `{"src": [7], "dst": ["bo"]}`, 200, `{"edges":2}`})
	expect.NoError(t, s.Close())
	check(t, durable(t, folder), exchange{predict, `{"nodes": ["bo"]}`, 200, `{"outputs":[[6,22]]}`})
}

// successes sends one request from many goroutines, and counts the answers with 200. The others must have one status.
func successes(t *testing.T, s *Server, route, body string, otherwise int, headers ...string) (count int) {
	statuses := make([]int, 32)
	var clients sync.WaitGroup
	for i := range statuses {
		clients.Go(func() { statuses[i] = send(t.Context(), s, route, "application/json", body, headers...).Code })
	}
	clients.Wait()
	refused := slices.DeleteFunc(slices.Clone(statuses), func(status int) bool { return status == http.StatusOK })
	if slices.ContainsFunc(refused, func(status int) bool { return status != otherwise }) {
		t.Errorf("%s %s gets %v", route, body, statuses)
	}
	return len(statuses) - len(refused)
}

func TestUpdatesThatMeetInAGroupTakeTurns(t *testing.T) {
	folder := t.TempDir()
	s := durable(t, folder)
	const edge = `{"src": ["bo"], "dst": ["al"]`
	got := []int{
		successes(t, s, addNodes, `{"ids": ["di"], "features": {"x": [[3, 4]], "type": [0]}}`, http.StatusConflict),
		successes(t, s, addEdges, edge+`, "features": [1]}`, 0),
		successes(t, s, addEdges, edge+`, "features": [2]}`, 0, withKey("once")...),
		successes(t, s, set, edge+`, "features": [3]}`, 0),
		successes(t, s, remove, `{"src": ["bo", "bo"], "dst": ["al", "al"]}`, http.StatusNotFound),
	}
	if want := []int{1, 32, 32, 32, 16}; !slices.Equal(got, want) {
		t.Errorf("%v have succeeded, want %v", got, want)
	}

	youngest := exchange{predict, `{"nodes": ["al", "di"]}`, 200, `{"outputs":[[21,42],[3,4]]}`}
	check(t, s, youngest)
	expect.NoError(t, s.Close())
	check(t, durable(t, folder), youngest)
}

func TestAnUpdateThatCannotBeStoredChangesNothing(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	expect.NoError(t, os.WriteFile(blocker, nil, 0o600))
	s := durable(t, filepath.Join(blocker, "state"))
	checkWith(t, s, withKey("key 0"), exchange{addNodes, history[0].body, 507, "--state"})
	check(t, s,
		exchange{remove, `{"src": ["al"], "dst": ["bo"]}`, 507, "had no effect"},
		exchange{predict, `{"nodes": ["bo"]}`, 200, `{"outputs":[[61,122]]}`},
		exchange{predict, `{"nodes": ["dé"]}`, 400, "the id of no node"})

	expect.NoError(t, os.Remove(blocker))
	sendHistory(t, s)
	check(t, s, outcome...)
}
