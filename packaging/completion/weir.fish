# Completion of weir(1) for fish.

complete -c weir -s h -l help -d 'Show the usage'

set -l first complete -c weir -n 'not __fish_seen_subcommand_from run check shell serve' -f
$first -l version -d 'Show the version'
$first -a run -d 'Run SQL and print its results'
$first -a check -d 'Find the errors in SQL without running it'
$first -a shell -d 'Type SQL at a prompt'
$first -a serve -d 'Keep a database running, and take clients'

set -l common complete -c weir -n '__fish_seen_subcommand_from run check shell serve'
$common -l rejects -r -d 'Keep bad rows in a file, and go on'
$common -l threads -x -d 'Use at most this many threads'
$common -l memory -x -d 'Use at most this much memory'
$common -l set -x -d 'Change a setting: NAME=VALUE'

set -l results complete -c weir -n '__fish_seen_subcommand_from run check shell'
$results -s i -l input -r -d 'Feed a stream or table from a file: NAME=PATH'
$results -s f -l format -x -a 'table csv tsv jsonl' -d 'The format of results'
$results -l db -x -a '(__fish_complete_directories)' -d 'Keep tables and definitions in a folder'

set -l sql complete -c weir -n '__fish_seen_subcommand_from run check'
$sql -s c -l command -x -d 'SQL to run'
$sql -s o -l output -r -d 'Write the results to a file'

set -l server complete -c weir -n '__fish_seen_subcommand_from serve'
$server -l pg -x -d 'Where PostgreSQL clients connect: HOST:PORT'
$server -l http -x -d 'Where Studio and the HTTP API are: HOST:PORT'
$server -l tls-cert -r -d 'The certificate for TLS'
$server -l tls-key -r -d 'The key for TLS'
$server -l files -x -a '(__fish_complete_directories)' -d 'The only folder whose files SQL reaches'
$server -l allow-env -x -a '(set --export --names)' -d 'Let SQL read a variable'
$server -l max-body -x -d 'The longest request or message, in MB'
$server -l max-connections -x -d 'The most connections on each port'
$server -l max-idle -x -d 'Close a connection after this many idle seconds'
