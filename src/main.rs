fn main() {
    actors::run_if_reaper();
}
