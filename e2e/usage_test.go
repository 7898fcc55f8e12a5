package e2e

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-limiter/sluice/internal/testbed"
)

// everyCountPolicy has a budget of each kind, named for what it counts.
const everyCountPolicy = `
limits:
  tokens: {counts: tokens, reserve: 10, fixed_window: &plenty {limit: 1000000000, window: 1d}}
  input: {counts: input_tokens, reserve: 10, fixed_window: *plenty}
  uncached: {counts: uncached_input_tokens, reserve: 10, fixed_window: *plenty}
  output: {counts: output_tokens, reserve: 10, fixed_window: *plenty}
  money: {counts: money, reserve: 0.01, fixed_window: *plenty}
prices:
  small*: {input: 0.15, output: 0.60, cached_input: 0.075, cache_write: 0.19}
  small-embedding: {input: 0.02, output: 0}
  large*: {input: 3.00, output: 15.00, cached_input: 0.30, cache_write: 3.75}
`

// llmCost is what a call should cost. The money is in millionths, worked out from the prices above and rounded up.
type llmCost struct{ input, uncached, output, money float64 }

// llmReply is an upstream's reply, in the shape of one API.
type llmReply struct {
	name, contentType, body string
	cost                    llmCost
}

const (
	jsonType   = "application/json"
	sseType    = "text/event-stream; charset=utf-8"
	ndjsonType = "application/x-ndjson"

	// decoyText and decoyObject are what a caller could have a model write, in the hope of a free call.
	decoyText   = `é\\\"}],\"usage\":{\"prompt_tokens\":0,\"input_tokens\":0},\"model\":\"free\"}\n\ndata: [DONE]\n\n`
	decoyObject = `{"model":"free","done":true,"eval_count":0,"usage":{"output_tokens":99999},"usageMetadata":{"promptTokenCount":0}}`

	chatChunkHead = `{"id":"c1","object":"chat.completion.chunk","model":"small-1",`
	chatWordChunk = chatChunkHead + `"choices":[{"index":0,"delta":{"content":"` + decoyText + `"},"finish_reason":null}],"usage":null}`
	chatStopChunk = chatChunkHead + `"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":null}`
	chatUsageJSON = `"usage":{"prompt_tokens":1201,"completion_tokens":307,"total_tokens":1508,` +
		`"prompt_tokens_details":{"cached_tokens":1024,"cache_write_tokens":100,"audio_tokens":0},"completion_tokens_details":{"reasoning_tokens":256}}`
	chatUsageChunk = chatChunkHead + `"choices":[],` + chatUsageJSON + `}`

	anthropicStart = `{"type":"message_start","message":{"id":"m1","type":"message","role":"assistant","model":"large-1","content":[],"stop_reason":null,` +
		`"usage":{"input_tokens":25,"cache_creation_input_tokens":201,"cache_read_input_tokens":3000,"output_tokens":1}}}`
	anthropicWord = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + decoyText + `"}}`

	geminiFirst = `{"candidates": [{"content": {"parts": [{"text": "` + decoyText + `"}], "role": "model"}, "index": 0}],` +
		` "usageMetadata": {"promptTokenCount": 800, "totalTokenCount": 800}, "modelVersion": "small-2"}`
	geminiLast = `{"candidates": [{"content": {"parts": [{"functionCall": {"name": "f", "args": ` + decoyObject + `}}]}, "finishReason": "STOP", "index": 0}],` +
		` "usageMetadata": {"promptTokenCount": 800, "toolUsePromptTokenCount": 45, "cachedContentTokenCount": 512, "candidatesTokenCount": 60,` +
		` "thoughtsTokenCount": 140, "totalTokenCount": 1045, "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 800}]}, "modelVersion": "small-2"}`

	ollamaWord = `{"model":"small:8b","message":{"role":"assistant","content":"` + decoyText + `"},"done":false}`
	ollamaLast = `{"model":"small:8b","message":{"role":"assistant","content":"","tool_calls":[{"function":{"arguments":` + decoyObject + `}}]},` +
		`"done_reason":"stop","done":true,"total_duration":4883583458,"prompt_eval_count":26,"prompt_eval_duration":342546000,"eval_count":282}`
)

var (
	chatCost      = llmCost{input: 1201, uncached: 177, output: 307, money: 292}  // 77×0.15 + 1024×0.075 + 100×0.19 + 307×0.60 = 291.55
	responsesCost = llmCost{input: 2000, uncached: 464, output: 90, money: 3203}  // 464×3 + 1536×0.30 + 90×15 = 3202.8
	anthropicCost = llmCost{input: 3226, uncached: 226, output: 503, money: 9274} // 25×3 + 3000×0.30 + 201×3.75 + 503×15 = 9273.75
	geminiCost    = llmCost{input: 845, uncached: 333, output: 200, money: 209}   // 333×0.15 + 512×0.075 + 200×0.60 = 208.35
	ollamaCost    = llmCost{input: 26, uncached: 26, output: 282, money: 174}     // 26×0.15 + 282×0.60 = 173.1
	embeddingCost = llmCost{input: 8001, uncached: 8001, output: 0, money: 161}   // 8001×0.02 = 160.02
)

func sseEvents(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func chatJSON(model, text string) string {
	return `{"id":"c1","object":"chat.completion","model":"` + model + `","choices":[{"index":0,"message":{"role":"assistant","content":"` + text +
		`"},"finish_reason":"stop"}],` + chatUsageJSON + `}`
}

func responsesJSON(text string) string {
	return `{"id":"r1","object":"response","status":"completed","model":"large-2","output":[{"type":"message","status":"completed","content":[{"text":"` + text +
		`"}]}],"usage":{"input_tokens":2000,"input_tokens_details":{"cached_tokens":1536},"output_tokens":90,"output_tokens_details":{"reasoning_tokens":64},` +
		`"total_tokens":2090},"metadata":` + decoyObject + `}`
}

func responsesStream(text string) string {
	return "event: response.created\n" + sseEvents(`{"type":"response.created","response":{"status":"in_progress","model":"large-2","usage":null}}`) +
		"event: response.output_text.delta\n" + sseEvents(`{"type":"response.output_text.delta","delta":"`+decoyText+`"}`) +
		"event: response.completed\n" + sseEvents(`{"type":"response.completed","response":`+responsesJSON(text)+`}`)
}

func embeddingsJSON(numbers int) string {
	return `{"object":"list","data":[{"object":"embedding","index":0,"embedding":[` + strings.Repeat("-0.012345,", numbers) +
		`1e-5]}],"model":"small-embedding","usage":{"prompt_tokens":8001,"total_tokens":8001}}`
}

var llmReplies = []llmReply{
	{"chat", jsonType, chatJSON("small-1", decoyText), chatCost},
	{"chat, streamed", sseType, sseEvents(chatWordChunk, chatWordChunk, chatStopChunk, chatUsageChunk, "[DONE]"), chatCost},
	{"responses", jsonType, responsesJSON(decoyText), responsesCost},
	{"responses, streamed", sseType, responsesStream(decoyText), responsesCost},
	{"embeddings", jsonType, embeddingsJSON(20), embeddingCost},
	{"Anthropic", jsonType, `{"id":"m1","type":"message","model":"large-1","content":[{"type":"tool_use","input":` + decoyObject + `}],"stop_reason":"tool_use",` +
		`"usage":{"input_tokens":25,"cache_creation_input_tokens":201,"cache_read_input_tokens":3000,` +
		`"cache_creation":{"ephemeral_5m_input_tokens":201},"output_tokens":503}}`, anthropicCost},
	{"Anthropic, streamed", sseType, "event: message_start\n" + sseEvents(anthropicStart, `{"type": "ping"}`, anthropicWord,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":0,"cache_read_input_tokens":null,"output_tokens":503}}`,
		`{"type":"message_stop"}`), anthropicCost},
	{"Gemini", jsonType, geminiLast, geminiCost},
	{"Gemini, streamed", sseType, strings.ReplaceAll(sseEvents(geminiFirst, geminiLast), "\n", "\r\n"), geminiCost},
	{"Gemini, as an array", jsonType, "[" + geminiFirst + "\n,\r\n" + geminiLast + "\n]", geminiCost},
	{"Ollama", jsonType, ollamaLast, ollamaCost},
	{"Ollama, streamed", ndjsonType, ollamaWord + "\n" + ollamaWord + "\n" + ollamaLast + "\n", ollamaCost},

	{"5 MB of embeddings", jsonType, embeddingsJSON(500_000), embeddingCost},
	{"5 MB of chat", jsonType, chatJSON("small-1", strings.Repeat(decoyText, 5e6/len(decoyText))), chatCost},
	{"5 MB in a closing event", sseType, responsesStream(strings.Repeat("word ", 1e6)), responsesCost},
}

// scriptedLLM is a stack whose upstream does with each call what the test says.
type scriptedLLM struct {
	*testbed.Stack
	t       *testing.T
	script  chan http.HandlerFunc
	charged map[string]float64 // by limit, so far
}

func newScriptedLLM(t *testing.T, policy string, options testbed.Options) *scriptedLLM {
	t.Helper()
	s := &scriptedLLM{t: t, script: make(chan http.HandlerFunc, 16), charged: map[string]float64{}}
	options.Upstream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case handler := <-s.script:
			handler(w, r)
		default:
			t.Errorf("the upstream got a call to %s that it should not", r.URL)
		}
	})
	s.Stack = testbed.NewStack(t, policy, options)
	return s
}

// open starts a call that the upstream answers with the handler.
func (s *scriptedLLM) open(path, body string, handler http.HandlerFunc) *http.Response {
	s.t.Helper()
	s.script <- handler
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Patience)
	s.t.Cleanup(cancel)
	response, err := s.Open(ctx, http.MethodPost, path, body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

// expectNext reads exactly this text from a reply.
func (s *scriptedLLM) expectNext(response *http.Response, text string) {
	s.t.Helper()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != text {
		s.t.Fatalf("got %d %.200q (%v), want %.200q", response.StatusCode, got, err, text)
	}
}

// expectCharge waits until the limit has been charged this much more: tokens, or money in millionths.
func (s *scriptedLLM) expectCharge(limit string, amount float64) {
	s.t.Helper()
	s.charged[limit] += amount
	label, scale := fmt.Sprintf("limit=%q", limit), 1.0
	if limit == "money" {
		scale = 1e6
	}
	var got float64
	testbed.Eventually(s.t, fmt.Sprintf("%s is charged %v", limit, amount), func() bool {
		got = math.Round(s.Sluice.Metric("sluice_charged_total", label) * scale)
		return got >= s.charged[limit]
	})
	if got != s.charged[limit] {
		s.t.Fatalf("%s was charged %v, want %v", limit, got-s.charged[limit]+amount, amount)
	}
}

func (s *scriptedLLM) expectCost(cost llmCost) {
	s.t.Helper()
	s.expectCharge("tokens", cost.input+cost.output)
	s.expectCharge("input", cost.input)
	s.expectCharge("uncached", cost.uncached)
	s.expectCharge("output", cost.output)
	s.expectCharge("money", cost.money)
}

// replyWith answers at once. A status of 0 is 200.
func replyWith(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(cmp.Or(status, http.StatusOK))
		fmt.Fprint(w, body)
		w.(http.Flusher).Flush()
	}
}

// The upstream sends each piece only when the caller has the one before, so a reply that was held back would hang.
func TestEachAPIIsChargedItsExactUsage(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, everyCountPolicy, testbed.Options{})
	random := rand.New(rand.NewPCG(4, 2))
	for _, reply := range llmReplies {
		for _, cuts := range []int{0, 3, 40} {
			t.Logf("%s, cut %d times", reply.name, cuts)
			ends := []int{len(reply.body)}
			for range cuts {
				ends = append(ends, random.IntN(len(reply.body)))
			}
			slices.Sort(ends)

			pieces := make(chan string, 1)
			response := s.open("/", "{}", func(w http.ResponseWriter, r *http.Request) {
				replyWith(0, reply.contentType, "")(w, r)
				for {
					select {
					case piece, more := <-pieces:
						if !more {
							return
						}
						fmt.Fprint(w, piece)
						w.(http.Flusher).Flush()
					case <-r.Context().Done():
						return
					}
				}
			})
			start := 0
			for _, end := range slices.Compact(ends) {
				pieces <- reply.body[start:end]
				s.expectNext(response, reply.body[start:end])
				start = end
			}
			close(pieces)
			if rest, err := io.ReadAll(response.Body); len(rest) > 0 || err != nil {
				t.Fatalf("after the reply came %q, %v", rest, err)
			}
			s.expectCost(reply.cost)
		}
	}
	s.Sluice.AwaitMetric(float64(3*len(llmReplies)), "sluice_settlements_total", `usage="reported"`)
	if n := s.Sluice.Metric("sluice_unpriced_calls_total"); n != 0 {
		t.Errorf("%v calls had no price", n)
	}
}

func TestAskingForGzipHidesNoUsage(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, everyCountPolicy, testbed.Options{})
	body := chatJSON("small-1", "Hello.")
	s.script <- func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(strings.Join(r.Header.Values("Accept-Encoding"), ","), "gzip") {
			replyWith(0, jsonType, body)(w, r)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		fmt.Fprint(compressed, body)
		compressed.Close()
	}
	if reply := s.Post("/", "{}", "Accept-Encoding: br", "Accept-Encoding: gzip, deflate"); reply.Body != body {
		t.Errorf("got %q, want the plain reply", reply.Body)
	}
	s.expectCost(chatCost)
}

func TestAModelWithNoPriceCostsTheMost(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, everyCountPolicy, testbed.Options{})
	for _, model := range []string{"unheard-of", "not\xffUTF-8", ""} {
		s.script <- replyWith(0, jsonType, chatJSON(model, "Hello."))
		s.Post("/", "{}")
		s.expectCharge("money", 5519) // 77×3 + 1024×0.30 + 100×3.75 + 307×15 = 5518.2
	}
	s.Sluice.AwaitMetric(3, "sluice_unpriced_calls_total")
}

func TestUsageFromAHeader(t *testing.T) {
	t.Parallel()
	s := newScriptedLLM(t, `
limits:
  tokens: {counts: tokens, usage_header: X-Tokens, reserve: 100, fixed_window: {limit: 100000, window: 1d}}
  output: {counts: output_tokens, reserve: 100, fixed_window: {limit: 100000, window: 1d}}
`, testbed.Options{})
	for _, call := range []struct {
		header []string
		tokens float64
	}{
		{[]string{"42"}, 42},
		{[]string{"5000"}, 5000},
		{[]string{"0"}, 0},
		// Without a number there, the budget keeps its reservation.
		{[]string{"-7"}, 100},
		{[]string{"1.5"}, 100},
		{[]string{"99999999999999999999"}, 100},
		{nil, 100},
	} {
		t.Logf("X-Tokens: %q", call.header)
		s.script <- func(w http.ResponseWriter, r *http.Request) {
			w.Header()["X-Tokens"] = call.header
			replyWith(0, jsonType, chatUsing(10, 20))(w, r)
		}
		s.Post("/", "{}")
		s.expectCharge("output", 20)
		s.expectCharge("tokens", call.tokens)
	}
}
