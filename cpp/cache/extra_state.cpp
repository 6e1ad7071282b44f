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
  if (!made || !(made->stats = NativeType<CallStats>::make())) return nullptr;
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
    if (Ref<EntryList> entry_list = resolve(listing)) entry_list->drop_all("its code object died");
  }
}

std::vector<Ref<ExtraState>> ExtraState::all() {
  std::vector<Ref<ExtraState>> found;
  states.for_each([&](ExtraState& state) { found.push_back(retain(&state)); });
  return found;
}

Ref<EntryList> ExtraState::resolve(const Listing& listing) {
  Ref<> entry_list = listing.owned ? listing.entry_list : referent(listing.entry_list);
  return steal(reinterpret_cast<EntryList*>(entry_list.release()));
}

// Following a weak reference can block, so it is done on a copy, outside the lock.
std::optional<ExtraState::Listing> ExtraState::listing_for(uint64_t tag) const {
  std::lock_guard guard(lock_);
  for (const Listing& listing : listings_) {
    if (listing.tag == tag) return listing;
  }
  return {};
}

Ref<EntryList> ExtraState::entry_list(uint64_t tag) const {
  const std::optional<Listing> listing = listing_for(tag);
  return listing ? resolve(*listing) : Ref<EntryList>();
}

std::vector<Ref<EntryList>> ExtraState::entry_lists() const {
  std::vector<Listing> listings;
  {
    std::lock_guard guard(lock_);
    listings = listings_;
  }
  std::vector<Ref<EntryList>> found;
  for (const Listing& listing : listings) {
    if (Ref<EntryList> entry_list = resolve(listing)) found.push_back(std::move(entry_list));
  }
  return found;
}

void ExtraState::forget_dead_links() {
  std::vector<Listing> dead;  // Released after the lock.
  std::lock_guard guard(lock_);
  auto first_dead = std::stable_partition(listings_.begin(), listings_.end(), [](Listing& each) {
    return each.owned || !is_cleared(each.entry_list);
  });
  dead.assign(std::make_move_iterator(first_dead), std::make_move_iterator(listings_.end()));
  listings_.erase(first_dead, listings_.end());
}

Ref<EntryList> ExtraState::add(Ref<EntryList> entry_list, bool owned) {
  const Listing listing{
      entry_list->tag(), owned,
      owned ? retain(entry_list.object()) : steal(PyWeakref_NewRef(entry_list.object(), nullptr))};
  if (!listing.entry_list) return {};
  forget_dead_links();
  if (Ref<EntryList> present = this->entry_list(listing.tag)) return present;
  {
    std::lock_guard guard(lock_);
    listings_.push_back(listing);
  }
  // Of two threads that get here together, both use the entry list that was listed first.
  Ref<EntryList> first = this->entry_list(listing.tag);
  return first ? first : entry_list;
}

Ref<> attachment_of(Borrowed<PyCodeObject> code) {
  const ExtraState* state = ExtraState::find(code);
  return state ? state->attachment.load() : Ref<>();
}

}  // namespace guardjit
