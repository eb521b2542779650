package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// A server is a process of edgewise serve, on a free port of this machine.
type server struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    *bufio.Scanner
	url    string
	client *http.Client
}

const serveLine = `exec "$0" serve --listen 127.0.0.1:0 --timeout 1m `

func startServer(t testing.TB, arguments string) *server { return startLine(t, serveLine+arguments) }

func startLine(t testing.TB, line string) *server {
	t.Helper()
	s := &server{t: t, cmd: shell(t, line), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}}
	s.log = bufio.NewScanner(expect.Must(s.cmd.StderrPipe()))
	expect.NoError(t, s.cmd.Start())
	t.Cleanup(s.kill)
	s.url = "http://127.0.0.1" + regexp.MustCompile(`url=\S+(:\d+)`).FindStringSubmatch(s.await("msg=serving"))[1]
	return s
}

// await returns the next line of the log that has a text.
func (s *server) await(text string) string {
	s.t.Helper()
	var passed []string
	for s.log.Scan() {
		if strings.Contains(s.log.Text(), text) {
			return s.log.Text()
		}
		passed = append(passed, s.log.Text())
	}
	s.t.Fatalf("the log ends without %q, after %q", text, passed)
	return ""
}

// kill also fails the test over any race that the process has reported.
func (s *server) kill() {
	if s.cmd.ProcessState != nil {
		return
	}
	_ = s.cmd.Process.Kill() // The test's context may have done so.
	for s.log.Scan() {
		if strings.Contains(s.log.Text(), "DATA RACE") {
			s.t.Error("the server has a data race")
		}
	}
	_ = s.cmd.Wait() // It says that the process was killed.
	s.client.CloseIdleConnections()
}

func (s *server) stop() {
	s.client.CloseIdleConnections()
	expect.NoError(s.t, errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()))
}

// send returns the status 0 if no whole answer has come. The headers are names and values in turn.
func (s *server) send(route, body string, headers ...string) (status int, answer []byte) {
	method, path, _ := strings.Cut(route, " ")
	r := expect.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	r.Host = r.Header.Get("Host")
	response, err := s.client.Do(r)
	if err != nil {
		return 0, []byte(err.Error())
	}
	answer, err = io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, answer
}

// ask returns the answer to a request that must succeed.
func (s *server) ask(route, body string) []byte {
	s.t.Helper()
	status, answer := s.send(route, body)
	if status != http.StatusOK {
		s.t.Errorf("%s %.200s gets %d %s", route, body, status, answer)
	}
	return answer
}

// numbers returns those of a successful answer, in their order.
func (s *server) numbers(route, body string) (all []float64) {
	s.t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(s.ask(route, body)))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, isNumber := token.(float64); isNumber {
			all = append(all, number)
		}
	}
	return all
}

func asJSON[T any](value T) string { return string(expect.Must(json.Marshal(value))) }
