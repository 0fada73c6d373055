#compdef weir

_weir_input() {
  if compset -P 1 '*='; then _files; else _message NAME=PATH; fi
}

local -a common results sql server
common=(
  '(- *)'{-h,--help}'[show the usage]'
  '--rejects=[keep bad rows in a file, and go on]:file:_files'
  '--threads=[use at most this many threads]:count:'
  '--memory=[use at most this much memory]:size, such as 512MB:'
  '*--set=[change a setting]:NAME=VALUE:'
)
results=(
  '*'{-i+,--input=}'[feed a stream or table from a file]:input:_weir_input'
  '(-f --format)'{-f+,--format=}'[the format of results]:format:(table csv tsv jsonl)'
  '--db=[keep tables and definitions in a folder]:database:_files -/'
)
sql=(
  '(-c --command)'{-c+,--command=}'[SQL to run]:SQL:'
  '(-o --output)'{-o+,--output=}'[write the results to a file]:file:_files'
  '::script:_files'
)
server=(
  '--pg=[where PostgreSQL clients connect]:host and port:'
  '--http=[where Studio and the HTTP API are]:host and port:'
  '--tls-cert=[the certificate for TLS]:file:_files'
  '--tls-key=[the key for TLS]:file:_files'
  '--files=[the only folder whose files SQL reaches]:folder:_files -/'
  '*--allow-env=[let SQL read a variable]:variable:_parameters -g "*export*"'
  '--max-body=[the longest request or message]:megabytes:'
  '--max-connections=[the most connections on each port]:count:'
  '--max-idle=[close a connection that does nothing]:seconds:'
)

if ((CURRENT == 2)); then
  _arguments {-h,--help}'[show the usage]' '--version[show the version]' ':command:((
    run\:"run SQL and print its results"
    check\:"find the errors in SQL without running it"
    shell\:"type SQL at a prompt"
    serve\:"keep a database running, and take clients"))'
  return
fi

shift words
((CURRENT--))
case $words[1] in
  run | check) _arguments -S $common $results $sql ;;
  shell) _arguments -S $common $results '::database:_files -/' ;;
  serve) _arguments -S $common $server ':database:_files -/' '::script:_files' ;;
esac
