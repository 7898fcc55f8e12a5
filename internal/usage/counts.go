package usage

import "slices"

// field is one count, as some API names it.
type field int

const (
	promptTokens field = iota // OpenAI chat and embeddings
	completionTokens
	inputTokens // OpenAI responses and Anthropic
	outputTokens
	cachedTokens // both OpenAI APIs, where they are part of the input
	cacheWriteTokens
	totalTokens
	cacheReadInputTokens // Anthropic, where they are not
	cacheCreationInputTokens
	promptTokenCount // Gemini
	toolUsePromptTokenCount
	cachedContentTokenCount
	candidatesTokenCount
	thoughtsTokenCount
	totalTokenCount
	promptEvalCount // Ollama
	evalCount
	fieldCount
)

var fieldsByName = map[string]field{
	"prompt_tokens":               promptTokens,
	"completion_tokens":           completionTokens,
	"input_tokens":                inputTokens,
	"output_tokens":               outputTokens,
	"cached_tokens":               cachedTokens,
	"cache_write_tokens":          cacheWriteTokens,
	"total_tokens":                totalTokens,
	"cache_read_input_tokens":     cacheReadInputTokens,
	"cache_creation_input_tokens": cacheCreationInputTokens,
	"promptTokenCount":            promptTokenCount,
	"toolUsePromptTokenCount":     toolUsePromptTokenCount,
	"cachedContentTokenCount":     cachedContentTokenCount,
	"candidatesTokenCount":        candidatesTokenCount,
	"thoughtsTokenCount":          thoughtsTokenCount,
	"totalTokenCount":             totalTokenCount,
	"prompt_eval_count":           promptEvalCount,
	"eval_count":                  evalCount,
}

// counts holds a reply's fields. One that it lacks is 0.
type counts [fieldCount]int64

// sum takes the largest of the APIs' ways to count each kind. A reply normally uses one, but gateways that translate
// between APIs report the same tokens under two names, which must not be added.
// What a total has beyond the other counts is output: some servers count reasoning nowhere else.
func (c *counts) sum() Tokens {
	t := Tokens{
		Input: max(
			c[promptTokens],
			c[inputTokens]+c[cacheReadInputTokens]+c[cacheCreationInputTokens],
			c[promptTokenCount]+c[toolUsePromptTokenCount],
			c[promptEvalCount],
		),
		CachedInput: max(c[cachedTokens], c[cacheReadInputTokens], c[cachedContentTokenCount]),
		CacheWrite:  max(c[cacheWriteTokens], c[cacheCreationInputTokens]),
		Output:      max(c[completionTokens], c[outputTokens], c[candidatesTokenCount]+c[thoughtsTokenCount], c[evalCount]),
	}
	if t.Input > 0 {
		t.Output = max(t.Output, c.total()-t.Input)
	}
	return t
}

func (c *counts) total() int64 { return max(c[totalTokens], c[totalTokenCount]) }

// partial reports whether counts may have been left out, as a caller of Gemini can ask for with a field mask. Its input
// and total together account for everything.
func (c *counts) partial() bool {
	gemini := slices.Max(c[promptTokenCount:totalTokenCount+1]) > 0
	return gemini && (c[promptTokenCount] == 0 || c[totalTokenCount] == 0) || c.total() > 0 && c.sum().Input == 0
}
