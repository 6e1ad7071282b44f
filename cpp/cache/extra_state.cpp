#include "cache/extra_state.h"

#include "cpython/code_objects.h"

namespace guardjit {
namespace {

// A state leaves this list before its code lets go of it, so any state listed may be retained.
constinit Registry<ExtraState> states;

}  // namespace

bool ExtraState::prepare() { return reserve_code_slot(release); }

ExtraState* ExtraState::find(Borrowed<PyCodeObject> code) {
  return static_cast<ExtraState*>(code_slot(code));
}

ExtraState* ExtraState::ensure(Borrowed<PyCodeObject> code) {
  if (ExtraState* state = find(code)) return state;
  Ref<ExtraState> made = NativeType<ExtraState>::make();
  if (!made || !(made->account = NativeType<Account>::make())) return nullptr;
  if (!(made->continuations = steal(PyList_New(0)))) return nullptr;
  auto* state = static_cast<ExtraState*>(fill_code_slot(code, made.get()));
  if (state == made.get()) states.add(made.release());
  return state;
}

void ExtraState::release(void* slot) {
  if (slot == nullptr) return;
  Ref<ExtraState> state = steal(static_cast<ExtraState*>(slot));
  states.remove(state.get());
  if (is_finalizing()) {
    // The modules that compiled code would need to free itself may be gone.
    static_cast<void>(state.release());
    return;
  }
  // Nothing can add a listing any more: that takes the code.
  for (const Listing& listing : state->listings_) {
    if (Ref<Shelf> shelf = resolve(listing)) shelf->drop_all("its code object died");
  }
}

std::vector<Ref<ExtraState>> ExtraState::all() {
  std::vector<Ref<ExtraState>> found;
  states.for_each([&](ExtraState& state) { found.push_back(retain(&state)); });
  return found;
}

Ref<Shelf> ExtraState::resolve(const Listing& listing) {
  Ref<> shelf = listing.owned ? listing.shelf : referent(listing.shelf);
  return steal(reinterpret_cast<Shelf*>(shelf.release()));
}

// Following a weak reference can block, so it is done on a copy, outside the lock.
std::optional<ExtraState::Listing> ExtraState::listing_for(uint64_t tag) const {
  std::lock_guard guard(lock_);
  for (const Listing& listing : listings_) {
    if (listing.tag == tag) return listing;
  }
  return {};
}

Ref<Shelf> ExtraState::shelf(uint64_t tag) const {
  const std::optional<Listing> listing = listing_for(tag);
  return listing ? resolve(*listing) : Ref<Shelf>();
}

std::vector<Ref<Shelf>> ExtraState::shelves() const {
  std::vector<Listing> listings;
  {
    std::lock_guard guard(lock_);
    listings = listings_;
  }
  std::vector<Ref<Shelf>> found;
  for (const Listing& listing : listings) {
    if (Ref<Shelf> shelf = resolve(listing)) found.push_back(std::move(shelf));
  }
  return found;
}

void ExtraState::forget_dead_links() {
  std::vector<Listing> dead;  // Released after the lock.
  std::lock_guard guard(lock_);
  auto first_dead = std::stable_partition(listings_.begin(), listings_.end(), [](Listing& each) {
    return each.owned || !is_cleared(each.shelf);
  });
  dead.assign(std::make_move_iterator(first_dead), std::make_move_iterator(listings_.end()));
  listings_.erase(first_dead, listings_.end());
}

Ref<Shelf> ExtraState::add(Ref<Shelf> shelf, bool owned) {
  const Listing listing{
      shelf->tag(), owned,
      owned ? retain(shelf.object()) : steal(PyWeakref_NewRef(shelf.object(), nullptr))};
  if (!listing.shelf) return {};
  forget_dead_links();
  if (Ref<Shelf> present = this->shelf(listing.tag)) return present;
  {
    std::lock_guard guard(lock_);
    listings_.push_back(listing);
  }
  // Of two threads that get here together, both use the shelf that was listed first.
  Ref<Shelf> first = this->shelf(listing.tag);
  return first ? first : shelf;
}

Ref<> attachment_of(Borrowed<PyCodeObject> code) {
  const ExtraState* state = ExtraState::find(code);
  return state ? state->attachment.load() : Ref<>();
}

}  // namespace guardjit
