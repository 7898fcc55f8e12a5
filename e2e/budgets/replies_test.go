package budgets

import (
	"strings"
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
