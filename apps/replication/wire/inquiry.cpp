#include "wire/inquiry.h"

#include <thread>

#include "channel/joining.h"

namespace offpath::replication {

Inquiry::Inquiry(const Server& replica, const Reach& reach)
    : reach_(reach), name_(name_of(replica)), post_(reach.link, {1, 2}, reach.wiring) {
  Joining joining(post_.endpoint(), way_to(replica, reach.secret, reach.timeout));
  std::optional<PeerId> peer;
  while (!(peer = joining.advance())) wait();
  post_.open(peer_ = *peer);
}

void Inquiry::wait() const {
  if (reach_.wiring.pump) return reach_.wiring.pump();
  std::this_thread::sleep_for(std::chrono::microseconds(50));
}

Arrival Inquiry::ask(Kind kind, Bytes body) {
  post_.send(peer_, kind, body);
  for (const Nanos deadline = deadline_after(reach_.timeout); now() < deadline; wait()) {
    for (const Arrival& arrival : post_.poll()) {
      if (arrival.what != Arrival::What::message) fail("{} hung up", name_);
      if (arrival.kind == Kind::refusal) fail("{} refused: {}", name_, reason_in(arrival.body));
      return arrival;
    }
  }
  fail("{} does not answer", name_);
}

Standing Inquiry::standing(Kind kind, const Claim& claim) {
  Arrival answer = ask(kind, bytes_in(claim));
  if (answer.kind != Kind::standing) fail("{} is not a replica", name_);
  return answer.take<Standing>();
}

}  // namespace offpath::replication
