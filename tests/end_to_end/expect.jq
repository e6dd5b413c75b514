# Helpers for the expectations of the end-to-end tests. Each takes a profile.

def all_true: if length > 0 and all(. == true) then true else tojson end;
def is($wanted): if . == $wanted then true else "\(tojson) is not \($wanted | tojson)" end;
def between($low; $high): if . != null and . >= $low and . <= $high then true else "\(.) is not from \($low) to \($high)" end;
def near($wanted; $share): between($wanted * (1 - $share); $wanted * (1 + $share));
def only: if length == 1 then .[0] else error("\(length) rows, not one") end;

def kernel($name): [.kernels[] | select(.name == $name)] | only;
def api($name): [.api[] | select(.name == $name)] | only;
def scope($name): [(.scopes // .children)[] | select(.name == $name)] | only;
def finding($id): [.findings[] | select(.id == $id)] | only;
def finding_ids: [.findings[].id];
def commands: [.kernels[], .transfers[], .other_commands[]];
def counts: [.kernels[] | [.name, .count]] | sort;
def launches: [.kernels[].count] | add // 0;
def moved: [.transfers[] | [(.operation | ltrimstr("clEnqueue")), .direction, .bytes]] | sort;
def idle($cause): .devices[0].idle_ns[$cause];

# Every command succeeded with its times, or on a driver with no timer, without.
def all_timed:
  (.losses | add | is(0)),
  (commands[] | if env.TEST_UNTIMED then [.succeeded, .untimed, .time_ns.count] == [.count, .count, 0]
                else .succeeded == .count and (.time_ns.count == .count or .kind == "marker" or .kind == "barrier") end);

def account_adds_up: .devices[] | (.busy_ns + (.idle_ns | add)) as $sum | .elapsed_ns | is($sum);
