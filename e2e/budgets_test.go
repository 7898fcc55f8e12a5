package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sluice-limiter/sluice/internal/standin"
	"github.com/sluice-limiter/sluice/internal/testbed"
)

// budgetPolicy is one budget, named tokens, for each address.
func budgetPolicy(reserve int, algorithm string) string {
	return fmt.Sprintf("limits:\n  tokens: {by: client_ip, counts: tokens, reserve: %d, %s}\n", reserve, algorithm)
}

func chatUsing(input, output int) string {
	return fmt.Sprintf(`{"model":"small-1","choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, input, output)
}

// tokensLeft reads what a reply says is left of the budget.
func tokensLeft(t *testing.T, header http.Header) int {
	t.Helper()
	found := regexp.MustCompile(`"tokens";r=(\d+)`).FindStringSubmatch(header.Get("RateLimit"))
	if found == nil {
		t.Fatalf("no budget in RateLimit: %v", header)
	}
	left, _ := strconv.Atoi(found[1])
	return left
}

func TestReservationsBoundParallelCalls(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{
		"fixed_window: {limit: 1000, window: 1d}",
		"sliding_window: {limit: 1000, window: 1d}",
		"token_bucket: {limit: 1000, refill: 1, period: 1d}",
	} {
		t.Run(algorithm, func(t *testing.T) {
			s := newScriptedLLM(t, budgetPolicy(400, algorithm), testbed.Options{})
			finish := make(chan struct{})
			for range 2 {
				s.script <- func(w http.ResponseWriter, r *http.Request) {
					select {
					case <-finish:
					case <-r.Context().Done():
					}
					replyWith(0, jsonType, chatUsing(30, 20))(w, r)
				}
			}
			var answered atomic.Int32
			statuses := testbed.Parallel(5, func(int) testbed.Reply {
				reply := s.Post("/", "{}")
				if answered.Add(1) == 3 {
					close(finish)
				}
				return reply
			})
			if statuses[http.StatusOK] != 2 || statuses[http.StatusTooManyRequests] != 3 {
				t.Fatalf("got %v, want two admitted and three denied", statuses)
			}

			// Of the 800 reserved, 700 come back. The next call overruns its reservation, and is charged in full.
			s.expectCharge("tokens", 100)
			s.script <- replyWith(0, jsonType, chatUsing(1000, 500))
			if left := tokensLeft(t, s.Post("/", "{}").Header); left != 500 {
				t.Errorf("%d tokens are left, want 1000 - 100 used - 400 reserved", left)
			}
			s.expectCharge("tokens", 1500)
			if reply := s.Post("/", "{}"); reply.Status != http.StatusTooManyRequests || tokensLeft(t, reply.Header) != 0 {
				t.Errorf("after an overrun: %d %v", reply.Status, reply.Header)
			}
		})
	}
}

func TestAReservationAboveItsLimitIsRefusedAtLoad(t *testing.T) {
	t.Parallel()
	file := testbed.File(t, "sluice.yaml", budgetPolicy(1001, "fixed_window: {limit: 1000, window: 1d}"))
	check := testbed.Start(t, testbed.Binary(t), "check", file)
	if check.Wait() == 0 || !strings.Contains(check.Log(), "reserve") {
		t.Errorf("sluice check said: %s", check.Log())
	}
}

// stallAfter sends the start of a reply, if any, and then nothing more.
func stallAfter(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if start != "" {
			replyWith(0, sseType, start)(w, r)
		}
		<-r.Context().Done()
	}
}

func TestHowEachEndingIsCharged(t *testing.T) {
	t.Parallel()
	const limit, reserve = 1_000_000, 100
	s := newScriptedLLM(t, budgetPolicy(reserve, fmt.Sprintf("fixed_window: {limit: %d, window: 1d}", limit)), testbed.Options{
		Edit: func(b *testbed.Bootstrap) {
			b.Insert(testbed.Clusters+"/0", "{name: no-host, load_assignment: {cluster_name: no-host}}")
			b.Insert(testbed.Clusters+"/0", fmt.Sprintf(`{name: refuses, load_assignment: {cluster_name: refuses, endpoints: [{lb_endpoints:
  [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}}]}]}}`, testbed.Port(t)))
			b.Insert(testbed.Routes+"/0", "{match: {path: /no-host}, route: {cluster: no-host}}")
			b.Insert(testbed.Routes+"/0", "{match: {path: /refuses}, route: {cluster: refuses}}")
			b.Insert(testbed.Routes+"/0", "{match: {path: /timeout}, route: {cluster: upstream, timeout: 2s}}")
			b.Insert(testbed.Routes+"/0", "{match: {path: /direct}, direct_response: {status: 200}}")
		},
	})

	// A prompt of 4,000 bytes is taken for 1,000 tokens, and each event of the reply for one.
	prompt := strings.Repeat("word", 1000)
	words := strings.Repeat(sseEvents(chatWordChunk), 50)

	whole := func(path, body string, handler http.HandlerFunc, status int) func() {
		return func() {
			if handler != nil {
				s.script <- handler
			}
			if got := s.Post(path, body).Status; got != status {
				t.Fatalf("got %d, want %d", got, status)
			}
		}
	}
	hangUpAfter := func(body, start string) func() {
		return func() {
			response := s.open("/", body, stallAfter(start))
			s.expectNext(response, start)
			response.Body.Close()
		}
	}
	cutShort := func(response *http.Response) {
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Fatal("the reply ended cleanly")
		}
	}
	failure := func(status int) func() {
		return whole("/", prompt, replyWith(status, jsonType, `{"error":{"message":"no"}}`), status)
	}
	plainFailure := func(status int) func() { return whole("/", prompt, replyWith(status, "text/plain", "no"), status) }

	for i, ending := range []struct {
		name, usage string
		charge      float64
		call        func()
	}{
		{"a whole reply", "reported", 30, whole("/", prompt, replyWith(0, jsonType, chatUsing(10, 20)), 200)},
		{"an error that reports usage", "reported", 30, whole("/", prompt, replyWith(500, jsonType, chatUsing(10, 20)), 500)},
		{"a hang-up at [DONE]", "reported", 30, hangUpAfter(prompt, words+sseEvents(chatStopChunk, chatUsing(10, 20), "[DONE]"))},
		{"a hang-up at the usage chunk", "reported", 30, hangUpAfter(prompt, words+sseEvents(chatStopChunk, chatUsing(10, 20)))},

		{"a refused connection", "refunded", 0, whole("/refuses", prompt, nil, 503)},
		{"no host", "refunded", 0, whole("/no-host", prompt, nil, 503)},
		{"a reply of Envoy's own", "refunded", 0, whole("/direct", prompt, nil, 200)},
		{"the upstream's 400", "refunded", 0, failure(400)},
		{"the upstream's 429", "refunded", 0, failure(429)},
		{"the upstream's 500", "refunded", 0, failure(500)},
		{"the upstream's 503", "refunded", 0, failure(503)},

		{"the upstream's 502", "estimated", 1000, plainFailure(502)},
		{"the upstream's 504", "estimated", 1000, plainFailure(504)},
		{"no include_usage", "estimated", 1051, whole("/", prompt, replyWith(0, sseType, words+sseEvents(chatStopChunk, "[DONE]")), 200)},
		{"a negative count", "estimated", 1001, whole("/", prompt, replyWith(0, jsonType, chatUsing(-5000, -1)), 200)},
		{"a hang-up in the reply", "estimated", 1050, hangUpAfter(prompt, words)},
		{"a hang-up in a small call", "estimated", reserve, hangUpAfter("{}", sseEvents(chatWordChunk))},
		{"a hang-up after Anthropic's input count", "estimated", 3226 + 3, hangUpAfter("{}", sseEvents(anthropicStart, anthropicWord, anthropicWord))},
		{"a hang-up in running totals", "estimated", reserve, hangUpAfter("{}",
			sseEvents(`{"choices":[{"index":0,"delta":{"content":"a"}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`))},
		{"a hang-up before any reply", "estimated", 1000, func() {
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			s.script <- func(_ http.ResponseWriter, r *http.Request) {
				hangUp()
				<-r.Context().Done()
			}
			if _, err := s.Try(ctx, http.MethodPost, "/", prompt); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want a hang-up", err)
			}
		}},
		{"a timeout before the reply", "estimated", 1000, whole("/timeout", prompt, stallAfter(""), 504)},
		{"a timeout in the reply", "estimated", 1050, func() { cutShort(s.open("/timeout", prompt, stallAfter(words))) }},
		{"a reset before the reply", "estimated", 1000,
			whole("/", prompt, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 503)},
		{"a reset in the reply", "estimated", 1050, func() {
			cutShort(s.open("/", prompt, func(w http.ResponseWriter, r *http.Request) {
				replyWith(0, sseType, words)(w, r)
				panic(http.ErrAbortHandler)
			}))
		}},
	} {
		t.Log(ending.name)
		label := fmt.Sprintf("usage=%q", ending.usage)
		before := s.Sluice.Metric("sluice_settlements_total", label)
		ending.call()
		s.Sluice.AwaitMetric(float64(i+1), "sluice_settlements_total")
		s.expectCharge("tokens", ending.charge)
		if s.Sluice.Metric("sluice_settlements_total", label) != before+1 {
			t.Errorf("%s did not count as %s", ending.name, ending.usage)
		}
	}
	if left, want := tokensLeft(t, s.Post("/direct", "").Header), limit-int(s.charged["tokens"])-reserve; left != want {
		t.Errorf("the budget has %d left, want %d", left, want)
	}
}

func TestACallerThatLeavesDuringItsCheckPaysNothing(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, budgetPolicy(100, "fixed_window: {limit: 1000, window: 1d}")+
		"  slots: {concurrency: {limit: 1}, queue: {limit: 1, max_wait: 50s}}\n", testbed.Options{})
	first := s.open("/", "{}", stallAfter(sseEvents(chatStopChunk, chatUsing(10, 20))))
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { _, _ = s.Try(ctx, http.MethodPost, "/", "{}") }()
	s.Sluice.AwaitMetric(1, "sluice_waiters")
	hangUp()
	s.Sluice.AwaitMetric(0, "sluice_waiters")
	s.expectNext(first, sseEvents(chatStopChunk, chatUsing(10, 20)))
	first.Body.Close()
	s.expectCharge("tokens", 30)

	s.script <- replyWith(0, jsonType, chatUsing(1, 1))
	if left := tokensLeft(t, s.Post("/", "{}").Header); left != 870 {
		t.Errorf("%d tokens are left, want 1000 - 30 used - 100 reserved", left)
	}
}

func TestABudgetIsSettledAfterItsLeaseHasEnded(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, budgetPolicy(400, "fixed_window: {limit: 1000, window: 1d}")+"  slots: {concurrency: {limit: 1, lease: 1s}}\n",
		testbed.Options{Edit: func(b *testbed.Bootstrap) { b.Delete(testbed.Manager + "/access_log_options") }}) // nothing renews it
	body := sseEvents(chatStopChunk, chatUsing(10, 20), "[DONE]")
	late := s.open("/", "{}", stallAfter(body))
	s.expectNext(late, body)
	s.Sluice.AwaitMetric(1, "sluice_leases_expired_total")
	late.Body.Close()
	s.expectCharge("tokens", 30)

	s.script <- replyWith(0, jsonType, chatUsing(1, 1))
	if left := tokensLeft(t, s.Post("/", "{}").Header); left != 570 {
		t.Errorf("%d tokens are left, want 1000 - 30 used - 400 reserved", left)
	}
}

// openAIClient is the official SDK with its default retries. It appends the status of each try to tries.
func openAIClient(s *testbed.Stack, tries *[]int) openai.Client {
	return openai.NewClient(
		option.WithBaseURL(s.URL+"/v1"), option.WithAPIKey("test-key"), option.WithHTTPClient(&http.Client{Transport: s.Transport}),
		option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			response, err := next(r)
			if err == nil {
				*tries = append(*tries, response.StatusCode)
			}
			return response, err
		}))
}

// openAIChat costs the stand-in's 3 input and 97 output tokens.
var openAIChat = openai.ChatCompletionNewParams{
	Model:               "small-1",
	Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage("one two three")},
	MaxCompletionTokens: openai.Int(97),
}

// Left to its own back-off, the SDK would give up after 1.5 s.
func TestOpenAISDKWaitsAsTold(t *testing.T) {
	t.Parallel()
	s := testbed.NewStack(t, budgetPolicy(100, "fixed_window: {limit: 100, window: 5s}"), testbed.Options{})
	var tries []int
	client := openAIClient(s, &tries)
	for calls := 1.0; calls <= 5 && !slices.Contains(tries, http.StatusTooManyRequests); calls++ {
		if _, err := client.Chat.Completions.New(t.Context(), openAIChat); err != nil {
			t.Fatal(err)
		}
		s.Sluice.AwaitMetric(100*calls, "sluice_charged_total")
	}
	if got := fmt.Sprint(tries); !strings.HasSuffix(got, "200 429 200]") {
		t.Errorf("the SDK's tries ended in %s, want one wait that was enough", got)
	}
}

func TestOpenAISDKGivesUpOnASpentDailyBudget(t *testing.T) {
	t.Parallel()
	s := testbed.NewStack(t, budgetPolicy(10, "fixed_window: {limit: 100, window: 1d}"), testbed.Options{})
	var tries []int
	client := openAIClient(s, &tries)

	streamed := openAIChat
	streamed.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), streamed)
	var reply openai.ChatCompletionAccumulator
	for stream.Next() {
		reply.AddChunk(stream.Current())
	}
	if err := errors.Join(stream.Err(), stream.Close()); err != nil || reply.Usage.TotalTokens != 100 {
		t.Fatalf("the stream used %d tokens: %v", reply.Usage.TotalTokens, err)
	}
	s.Sluice.AwaitMetric(100, "sluice_charged_total")

	_, err := client.Chat.Completions.New(t.Context(), openAIChat)
	refusal, ok := errors.AsType[*openai.Error](err)
	if !ok || refusal.StatusCode != http.StatusTooManyRequests || refusal.Type != "rate_limit_error" || !strings.Contains(refusal.RawJSON(), "tokens") {
		t.Fatalf("got %v, want a rate limit error that names the limit", err)
	}
	if got := fmt.Sprint(tries); got != "[200 429]" {
		t.Errorf("the SDK's tries ended in %s, want no retry", got)
	}
}

func TestABudgetInFrontOfAnHTTPSUpstream(t *testing.T) {
	t.Parallel()
	authority := testbed.NewAuthority(t)
	provider := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Seen", r.TLS.ServerName+" "+r.Host)
		standin.Handler(0).ServeHTTP(w, r)
	}))
	provider.TLS = &tls.Config{Certificates: []tls.Certificate{authority.Issue("provider").TLS}}
	provider.Config.ErrorLog = log.New(t.Output(), "", 0)
	provider.StartTLS()
	t.Cleanup(provider.Close)
	host := strings.Replace(provider.Listener.Addr().String(), "127.0.0.1", "localhost", 1)

	call := func(trusted *testbed.Authority) (*testbed.Stack, testbed.Reply) {
		s := testbed.NewStack(t, budgetPolicy(100, "fixed_window: {limit: 1000, window: 1d}"),
			testbed.Options{ConfigFlags: []string{"--upstream", "https://" + host, "--upstream-ca", trusted.File}})
		return s, s.Post("/v1/chat/completions", `{"max_tokens":7}`)
	}
	s, reply := call(authority)
	if got := reply.Header.Get("X-Seen"); reply.Status != http.StatusOK || got != "localhost "+host {
		t.Fatalf("got %d, and the upstream saw the SNI and Host %q", reply.Status, got)
	}
	s.Sluice.AwaitMetric(7, "sluice_charged_total")

	s, reply = call(testbed.NewAuthority(t))
	if reply.Status != http.StatusServiceUnavailable {
		t.Errorf("an upstream with a stranger's certificate gave %d, want 503", reply.Status)
	}
	s.Sluice.AwaitMetric(1, "sluice_settlements_total", `usage="refunded"`)
}

func TestEnvoyWithoutSluice(t *testing.T) {
	t.Parallel()
	const window = "fixed_window: {limit: 1000000, window: 1d}"
	rate := "limits:\n  rate: {" + window + "}\n"
	for _, test := range []struct {
		name, policy, mode string
		want               int
	}{
		{"a rate", rate, "auto", 200},
		{"a budget", budgetPolicy(1, window), "auto", 503},
		{"a budget in shadow", budgetPolicy(1, window+", shadow: true"), "auto", 200},
		{"a budget, told to allow", budgetPolicy(1, window), "allow", 200},
		{"a rate, told to deny", rate, "deny", 503},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := testbed.NewStack(t, test.policy, testbed.Options{ConfigFlags: []string{"--on-sluice-failure", test.mode}, Impatient: true})
			s.Sluice.Signal(syscall.SIGSTOP)
			time.Sleep(50 * time.Millisecond)
			if got := s.Get("/").Status; got != test.want {
				t.Errorf("with Sluice stalled: got %d, want %d", got, test.want)
			}
			s.Sluice.Kill()
			if got := s.Get("/").Status; got != test.want {
				t.Errorf("with Sluice gone: got %d, want %d", got, test.want)
			}
			s.Sluice.Restart()
			testbed.Eventually(t, "requests are counted again", func() bool {
				return s.Get("/").Status == http.StatusOK && s.Sluice.Metric("sluice_checks_total", `result="allowed"`) > 0
			})
		})
	}
}
