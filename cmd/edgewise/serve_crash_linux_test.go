package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// A ledger is what one client knows of its own nodes, which no other client touches.
// The model gives each node the sum of its sources' features, times the weights. All of them are small integers.
type ledger struct {
	ids      []string
	features []float64
	// edges are in the order of their age.
	edges []weightedEdge
}

type weightedEdge struct {
	src, dst int
	weight   float64
}

const ledgerWidth = 4

func (l ledger) outputs() []float64 {
	sums := make([]float64, len(l.ids)*ledgerWidth)
	for _, e := range l.edges {
		for column := range ledgerWidth {
			sums[e.dst*ledgerWidth+column] += e.weight * l.features[e.src]
		}
	}
	return sums
}

// A step is an update, and the ledger after it. It touches several nodes or edges, so that a half would show.
type step struct {
	route, body, key string
	after            ledger
}

type client struct {
	name   string
	random *rand.Rand
	ledger
	// unanswered is an update that may or may not have been carried out.
	unanswered *step
	confirmed  int
}

func (c *client) newValue() float64 { return float64(1 + c.random.IntN(9)) }

func (c *client) nextStep() *step {
	l := ledger{slices.Clone(c.ids), slices.Clone(c.features), slices.Clone(c.edges)}
	s := &step{key: fmt.Sprint(c.name, "/", c.confirmed)}
	switch choice := c.random.IntN(10); {
	case choice == 0:
		s.route, s.body = "POST /nodes", c.addNodes(&l)
	case choice < 3:
		s.route, s.body = "POST /features", c.setFeatures(&l)
	case choice < 7 || len(l.edges) < 3:
		s.route, s.body = "POST /edges", c.addEdges(&l)
	case choice < 9:
		s.route, s.body = "POST /edges/remove", c.removeEdges(&l)
	default:
		s.route, s.body = "POST /features", c.setWeights(&l)
	}
	s.after = l
	return s
}

func rowsWith(values ...float64) (rows [][]float64) {
	for _, x := range values {
		rows = append(rows, slices.Repeat([]float64{x}, ledgerWidth))
	}
	return rows
}

func (c *client) addNodes(l *ledger) string {
	first := len(l.ids)
	for node := first; node < first+2; node++ {
		l.ids = append(l.ids, fmt.Sprint(c.name, "-", node))
		l.features = append(l.features, c.newValue())
	}
	return fmt.Sprintf(`{"ids": %s, "features": %s}`, asJSON(l.ids[first:]), asJSON(rowsWith(l.features[first:]...)))
}

func (c *client) setFeatures(l *ledger) string {
	nodes := c.random.Perm(len(l.ids))[:2]
	for _, node := range nodes {
		l.features[node] = c.newValue()
	}
	return fmt.Sprintf(`{"nodes": [%q, %q], "features": %s}`,
		l.ids[nodes[0]], l.ids[nodes[1]], asJSON(rowsWith(l.features[nodes[0]], l.features[nodes[1]])))
}

// describe returns the fields that name some edges, and their weights.
func (l ledger) describe(edges []weightedEdge) (ends, weights string) {
	var src, dst []string
	var values []float64
	for _, e := range edges {
		src = append(src, l.ids[e.src])
		dst = append(dst, l.ids[e.dst])
		values = append(values, e.weight)
	}
	return fmt.Sprintf(`"src": %s, "dst": %s`, asJSON(src), asJSON(dst)), asJSON(values)
}

func (c *client) addEdges(l *ledger) string {
	first := len(l.edges)
	for range 3 {
		l.edges = append(l.edges, weightedEdge{c.random.IntN(len(l.ids)), c.random.IntN(len(l.ids)), c.newValue()})
	}
	ends, weights := l.describe(l.edges[first:])
	return fmt.Sprintf(`{%s, "features": %s}`, ends, weights)
}

func (c *client) removeEdges(l *ledger) string {
	var removed []weightedEdge
	for range 3 {
		picked := l.edges[c.random.IntN(len(l.edges))]
		oldest := slices.IndexFunc(l.edges, func(e weightedEdge) bool { return e.src == picked.src && e.dst == picked.dst })
		removed = append(removed, picked)
		l.edges = slices.Delete(l.edges, oldest, oldest+1)
	}
	ends, _ := l.describe(removed)
	return "{" + ends + "}"
}

// setWeights takes the first edges, since those are the oldest of any that are parallel to them.
func (c *client) setWeights(l *ledger) string {
	for i := range 3 {
		l.edges[i].weight = c.newValue()
	}
	ends, weights := l.describe(l.edges[:3])
	return fmt.Sprintf(`{%s, "features": %s}`, ends, weights)
}

// send sends the unanswered update again, or else a new one.
func (c *client) send(s *server) (status int, answer []byte) {
	if c.unanswered == nil {
		c.unanswered = c.nextStep()
	}
	status, answer = s.send(c.unanswered.route, c.unanswered.body, "Idempotency-Key", c.unanswered.key)
	if status == http.StatusOK {
		c.ledger = c.unanswered.after
		c.unanswered = nil
		c.confirmed++
	}
	return status, answer
}

// isIn reports whether the server has exactly that state of a client's nodes.
func (l ledger) isIn(s *server) bool {
	ask := `{"nodes": ` + asJSON(l.ids) + "}"
	status, _ := s.send("POST /predict", ask)
	return status == http.StatusOK && slices.Equal(s.numbers("POST /predict", ask), l.outputs())
}

// inLedgers writes a data set in which each client has three nodes and two edges.
func inLedgers(t *testing.T, count int, seed uint64) (clients []*client) {
	model := read("internal/signature/testdata/apart.pt2")
	t.Chdir(t.TempDir())
	nodes, edges := "id,a,b,c,d\n", "src,dst,w\n"
	for i := range count {
		c := &client{name: fmt.Sprint("c", i), random: rand.New(rand.NewPCG(seed, uint64(i)))}
		for node := range 3 {
			c.ids = append(c.ids, fmt.Sprint(c.name, "-", node))
			c.features = append(c.features, 1)
			nodes += c.ids[node] + ",1,1,1,1\n"
		}
		c.edges = []weightedEdge{{0, 1, 2}, {2, 1, 3}}
		edges += fmt.Sprintf("%[1]s-0,%[1]s-1,2\n%[1]s-2,%[1]s-1,3\n", c.name)
		clients = append(clients, c)
	}
	expect.Files(t, map[string]string{"m.pt2": model, "d/nodes.csv": nodes, "d/edges.csv": edges})
	return clients
}

const ledgerModel = "m.pt2 --data d --max-batch 100000 "

// sendUntilRefused returns the last status and answer of each client.
func sendUntilRefused(s *server, clients []*client) (statuses []int, answers []string) {
	statuses, answers = make([]int, len(clients)), make([]string, len(clients))
	var group sync.WaitGroup
	for i, c := range clients {
		group.Go(func() {
			for statuses[i] = http.StatusOK; statuses[i] == http.StatusOK; {
				status, answer := c.send(s)
				statuses[i], answers[i] = status, string(answer)
			}
		})
	}
	group.Wait()
	return statuses, answers
}

// checkLedgers also finds any node or edge that no client knows of.
func checkLedgers(t *testing.T, s *server, clients []*client) {
	t.Helper()
	nodes, edges := 0, 0
	for _, c := range clients {
		if !c.isIn(s) {
			t.Fatalf("the server lacks the state of %s after %d confirmed updates", c.name, c.confirmed)
		}
		nodes += len(c.ids)
		edges += len(c.edges)
	}
	if got := s.numbers("GET /healthz", "")[1:]; !slices.Equal(got, []float64{float64(nodes), float64(edges)}) {
		t.Fatalf("the server has %v nodes and edges, want %d and %d", got, nodes, edges)
	}
}

func TestServeKeepsEachConfirmedUpdateThroughKills(t *testing.T) {
	const seed, kills = 25, 16
	clients, random := inLedgers(t, 8, seed), rand.New(rand.NewPCG(seed, 0))
	s := startServer(t, ledgerModel)
	for round := range kills {
		// The first kills are early enough to meet the making of the folder.
		delay := time.Duration(random.IntN(1+round*round*300)) * time.Microsecond
		time.AfterFunc(delay, func() { _ = s.cmd.Process.Kill() }) // The process is still there.
		if statuses, answers := sendUntilRefused(s, clients); slices.Max(statuses) != 0 {
			t.Fatalf("the last answers are %q", answers)
		}
		s.kill()

		s = startServer(t, ledgerModel)
		for _, c := range clients {
			if !c.isIn(s) && !c.unanswered.after.isIn(s) {
				t.Fatalf("kill %d has left %s neither before nor after %s %s", round, c.name, c.unanswered.route, c.unanswered.body)
			}
			if status, answer := c.send(s); status != http.StatusOK {
				t.Fatalf("an update that is sent again gets %d %s", status, answer)
			}
		}
		checkLedgers(t, s, clients)
	}
}

// fillDisk sends updates until all are refused for want of room. Neither the server nor a restart may have any of those.
func fillDisk(t *testing.T, line string, makeRoom func()) {
	clients := inLedgers(t, 4, 1)
	s := startLine(t, line)
	statuses, answers := sendUntilRefused(s, clients)
	for i, c := range clients {
		if statuses[i] != http.StatusInsufficientStorage || !strings.Contains(answers[i], "--state") || c.confirmed == 0 {
			t.Fatalf("after %d updates, %s gets %d %s", c.confirmed, c.name, statuses[i], answers[i])
		}
	}
	checkLedgers(t, s, clients)
	s.kill()

	s = startLine(t, line)
	checkLedgers(t, s, clients)
	if makeRoom == nil {
		return
	}
	sendUntilRefused(s, clients)
	makeRoom()
	for _, c := range slices.Repeat(clients, 20) {
		if status, answer := c.send(s); status != http.StatusOK {
			t.Fatalf("with room again, an update gets %d %s", status, answer)
		}
	}
	s.kill()
	checkLedgers(t, startLine(t, line), clients)
}

func TestServeLosesNothingAtALimitOnFiles(t *testing.T) {
	fillDisk(t, "ulimit -f 256; "+serveLine+ledgerModel, nil)
}

// A full disk lets a file grow, and fails in the middle of writing its pages.
func TestServeLosesNothingOnAFullDisk(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=512k"); err != nil {
		t.Skip("a small disk cannot be mounted:", err)
	}
	t.Cleanup(func() { expect.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	writeFiles(t, map[string]string{disk + "/other": strings.Repeat("x", 400<<10)})
	fillDisk(t, serveLine+ledgerModel+"--state "+disk+"/state", func() { expect.NoError(t, os.Remove(disk+"/other")) })
}
