{{/*
What the policy needs of its surroundings, as JSON. This is what `sluice envoy-config` works out from the same file, and
a test holds the two equal. It does not judge the policy: `sluice check` does.

  leased          limits that depend on access log entries: concurrency, budgets and refund_on
  budgets         limits that count usage
  enforcesBudget  whether one of those is not in shadow
  usageInBody     whether one of those reads the reply's body
  usageHeaders    the reply's headers that the others read
  body            whether a limit needs the request's model
  namespaces      the dynamic metadata that sources read
  longestWait, shortestLease  in milliseconds
*/}}
{{- define "sluice.needs" -}}
{{- $policy := fromYaml .Values.policy -}}
{{- with $policy.Error }}{{ fail (printf "policy is not YAML: %s" .) }}{{ end -}}
{{- if not (kindIs "map" $policy.limits) }}{{ fail "policy has no limits: give the file's text, as with --set-file policy=FILE" }}{{ end -}}

{{- $leased := list }}{{ $budgets := list }}{{ $usageHeaders := list }}{{ $leases := list }}{{ $waits := list 0 -}}
{{- $enforcesBudget := false }}{{ $usageInBody := false -}}
{{- /* Each of these holds single values and lists of them, as the file allows. */ -}}
{{- $sources := list $policy.reveal }}{{ $matches := list $policy.exempt -}}

{{- range $name, $limit := $policy.limits -}}
  {{- $isBudget := ne (default "requests" $limit.counts) "requests" -}}
  {{- $isShadow := eq (toString $limit.shadow) "true" -}}
  {{- if $isBudget -}}
    {{- $budgets = append $budgets $name -}}
    {{- $enforcesBudget = or $enforcesBudget (not $isShadow) -}}
    {{- with $limit.usage_header }}{{ $usageHeaders = append $usageHeaders (lower .) }}{{ else }}{{ $usageInBody = true }}{{ end -}}
  {{- end -}}
  {{- if or $isBudget $limit.concurrency $limit.refund_on }}{{ $leased = append $leased $name }}{{ end -}}
  {{- with $limit.concurrency }}{{ $leases = append $leases (include "sluice.milliseconds" (default "60s" .lease)) }}{{ end -}}
  {{- if $limit.queue -}}
    {{- $waits = append $waits (include "sluice.milliseconds" (default "5s" $limit.queue.max_wait)) -}}
  {{- else if or $limit.concurrency $limit.refund_on -}}
    {{- $waits = append $waits 50 -}}
  {{- end -}}
  {{- range $part := include "sluice.flatten" (list $limit $limit.overrides) | fromJsonArray -}}
    {{- $sources = concat $sources (values (pick $part "by" "limit" "refill" "cost" "reserve")) -}}
    {{- $matches = concat $matches (values (pick $part "match" "exempt")) -}}
  {{- end -}}
{{- end -}}

{{- $body := false }}{{ $namespaces := list -}}
{{- range $match := include "sluice.flatten" $matches | fromJsonArray -}}
  {{- $body = or $body (hasKey $match "model") -}}
  {{- $sources = append $sources (keys (default dict $match.identities)) -}}
{{- end -}}
{{- range $name := include "sluice.flatten" $sources | fromJsonArray -}}
  {{- $sources = append $sources (get (default dict $policy.identities) (toString $name)) -}}
{{- end -}}
{{- range $source := include "sluice.flatten" $sources | fromJsonArray -}}
  {{- if not (kindIs "map" $source) -}}
    {{- $body = or $body (eq (toString $source) "model") -}}
  {{- else if hasKey $source "jwt" -}}
    {{- $namespaces = append $namespaces "envoy.filters.http.jwt_authn" -}}
  {{- else if hasKey $source "metadata" -}}
    {{- $namespaces = append $namespaces (first $source.metadata) -}}
  {{- end -}}
{{- end -}}

{{- range concat (include "sluice.flatten" $sources | fromJsonArray) $namespaces -}}
  {{- if kindIs "bool" . }}{{ fail "policy: Helm reads names such as on, no and y as booleans; put them in quotes" }}{{ end -}}
{{- end -}}

{{- $longestWait := 0 }}{{ range $waits }}{{ $longestWait = max $longestWait . }}{{ end -}}
{{- $shortestLease := first $leases | default 60000 }}{{ range $leases }}{{ $shortestLease = min $shortestLease . }}{{ end -}}

{{- toJson (dict
  "leased" $leased "budgets" $budgets "enforcesBudget" $enforcesBudget
  "usageInBody" $usageInBody "usageHeaders" ($usageHeaders | uniq | sortAlpha)
  "body" $body "namespaces" ($namespaces | uniq | sortAlpha)
  "longestWait" $longestWait "shortestLease" $shortestLease) -}}
{{- end -}}

{{/* A list of single values and lists, as one JSON list without the absent ones. */}}
{{- define "sluice.flatten" -}}
{{- $flat := list -}}
{{- range without . nil }}{{ $flat = concat $flat (ternary . (list .) (kindIs "slice" .)) }}{{ end -}}
{{- toJson $flat -}}
{{- end -}}

{{/* A policy's duration, such as 1m30s, in whole milliseconds. */}}
{{- define "sluice.milliseconds" -}}
{{- $text := toString . | nospace -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 "d" 86400000 -}}
{{- $parts := regexFindAll `[0-9]+(\.[0-9]+)?(ms|s|m|h|d)` $text -1 -}}
{{- if ne (join "" $parts) $text }}{{ fail (printf "policy: %s is not a duration such as 500ms, 90s or 1h30m" $text) }}{{ end -}}
{{- $sum := 0.0 -}}
{{- range $parts }}{{ $sum = addf $sum (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}{{ end -}}
{{- int64 $sum -}}
{{- end -}}
