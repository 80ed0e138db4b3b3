{{/* What dashboards/source generates for the chart, as text. */}}
{{- define "rdmawatch.generated" -}}
{{- .Files.Get "files/rules.yml" | required "files/rules.yml links to dashboards/; use the chart from a checkout, or `helm package` it there" -}}
{{- end -}}

{{/* A number, share or time as the exporter takes it, in the form that a rule needs. Takes it and the tunable. */}}
{{- define "rdmawatch.quantity" -}}
{{- $text := index . 0 | toString | trim | lower -}}
{{- $tunable := index . 1 -}}
{{- $isTime := has $tunable.form (list "seconds" "range") -}}
{{- $units := $isTime | ternary (dict "ns" 1e-9 "us" 1e-6 "ms" 1e-3 "s" 1 "sec" 1 "m" 60 "min" 60 "h" 3600 "d" 86400) (dict "" 1 "%" 0.01) -}}
{{- $digits := "[0-9]*\\.?[0-9]+(e[-+]?[0-9]+)?" -}}
{{- $value := 0.0 -}}
{{- /* A time may have several parts, like 1h30m. */ -}}
{{- range regexFindAll (print $digits "[^0-9.]*|.+") $text -1 -}}
  {{- $number := regexFind (print "^" $digits) . -}}
  {{- $unit := get $units (trimPrefix $number . | trim) -}}
  {{- if not (and $number $unit) -}}
    {{- fail (printf "config.%s: the rules cannot take %q; write it like %s" $tunable.key $text ($isTime | ternary "90s, 10m or 2h" "20, 0.5 or 50%")) -}}
  {{- end -}}
  {{- $value = mulf $number $unit ($tunable.factor | default 1) | addf $value -}}
{{- end -}}
{{- if eq ($tunable.form | default "") "range" }}{{ ceil $value | int64 }}s
{{- else if eq ($tunable.form | default "") "decimal" }}{{ printf "%f" $value }}
{{- else }}{{ $value }}{{ end -}}
{{- end -}}

{{/* That text, with each mark replaced by an alert's own threshold, the exporter's, or the default. */}}
{{- define "rdmawatch.tuned" -}}
{{- $text := include "rdmawatch.generated" . -}}
{{- range $name, $tunable := (fromYaml $text).tunables -}}
  {{- $given := dig "alerts" $name "threshold" nil $.Values.prometheusRule -}}
  {{- if and (kindIs "invalid" $given) $tunable.key -}}
    {{- $path := splitList "." $tunable.key -}}
    {{- $config := $.Values.config | default dict -}}
    {{- /* The exporter takes a dotted key as well as a nested one. */ -}}
    {{- $given = index $config $tunable.key -}}
    {{- if kindIs "invalid" $given }}{{ $given = index (get $config (first $path) | default dict) (last $path) }}{{ end -}}
  {{- end -}}
  {{- $value := $tunable.default -}}
  {{- if not (kindIs "invalid" $given) }}{{ $value = include "rdmawatch.quantity" (list $given $tunable) }}{{ end -}}
  {{- $text = replace (printf "<<%s>>" $name) $value $text -}}
{{- end -}}
{{- $text -}}
{{- end -}}
