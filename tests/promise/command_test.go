package promise

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// modelAndData are the arguments of run and serve, in a copy of the user's program.
const modelAndData = "sage.pt2 --input x=x.csv --input edge_index=edges.csv"

var (
	flagInHelp   = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--?[\w-]+)`)
	addressInLog = regexp.MustCompile(`127\.0\.0\.1:\d+`)
	decimal      = regexp.MustCompile(`-?\d+\.\d+(e-?\d+)?`)
)

// tools are a checkout's command and generator.
type tools struct{ edgewise, gen string }

func buildTools(t *testing.T, checkout string) tools {
	folder := t.TempDir()
	run(t, checkout, "go build -o "+folder+" ./cmd/edgewise ./gen")
	return tools{filepath.Join(folder, "edgewise"), filepath.Join(folder, "gen")}
}

// listFlags returns a line such as "reduce --graph" for each flag of the command and of the generator.
func (b tools) listFlags(t *testing.T) (all []string) {
	help := map[string]string{"gen": run(t, ".", b.gen+" -h")}
	for _, name := range []string{"run", "serve", "reduce", "info", "train", "infer", "kernels", "demo", "bench"} {
		help[name] = run(t, ".", b.edgewise+" "+name+" --help")
	}
	for name, text := range help {
		for _, match := range flagInHelp.FindAllStringSubmatch(text, -1) {
			all = append(all, name+" "+match[1])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// A server is the URL of an edgewise serve that ends with the test.
type server string

func (b tools) startServer(t *testing.T, folder string) server {
	arguments := strings.Fields("serve " + modelAndData + " --listen 127.0.0.1:0")
	cmd := exec.CommandContext(t.Context(), b.edgewise, arguments...)
	cmd.Dir = folder
	log := bufio.NewScanner(expect.Must(cmd.StderrPipe()))
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed the server.
	var lines []string
	for log.Scan() {
		if address := addressInLog.FindString(log.Text()); address != "" {
			return server("http://" + address)
		}
		lines = append(lines, log.Text())
	}
	t.Fatalf("the server did not start: %s", lines)
	return ""
}

func (s server) ask(t *testing.T, route, body string) (status int, answer string) {
	method, path, _ := strings.Cut(route, " ")
	request := expect.Must(http.NewRequestWithContext(t.Context(), method, string(s)+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, response.Body.Close()) }()
	return response.StatusCode, strings.TrimSpace(string(expect.Must(io.ReadAll(response.Body))))
}

// answeredRoutes keeps the routes that the server has. An empty request is a bad one for each route that takes a body.
func (s server) answeredRoutes(t *testing.T, routes []string) []string {
	return slices.DeleteFunc(routes, func(route string) bool {
		status, _ := s.ask(t, route, "")
		return status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	})
}

// transcript runs the model, updates its graph in the server, and returns all answers with three decimals.
func (b tools) transcript(t *testing.T, folder string, s server) string {
	text := "edgewise run\n" + run(t, folder, b.edgewise+" run "+modelAndData+" --out -")
	for _, request := range [][2]string{
		{"POST /predict", `{"nodes": [2, 0]}`},
		{"POST /nodes", `{"features": {"x": [[1, 2, 3, 4]]}}`},
		{"POST /edges", `{"src": [3], "dst": [2]}`},
		{"DELETE /edges", `{"src": [0], "dst": [2]}`},
		{"POST /features", `{"nodes": [1], "features": {"x": [[4, 3, 2, 1]]}}`},
		{"POST /predict", `{"nodes": [2, 0, 3]}`},
	} {
		status, answer := s.ask(t, request[0], request[1])
		text += fmt.Sprintln(request[0], request[1], "gives", status, answer)
	}
	return decimal.ReplaceAllStringFunc(text, func(number string) string {
		return fmt.Sprintf("%.3f", expect.Must(strconv.ParseFloat(number, 64)))
	})
}
