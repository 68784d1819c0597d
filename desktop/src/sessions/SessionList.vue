<!-- The user's sessions, newest first, with a search. -->
<script setup lang="ts">
import { Search } from '@lucide/vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import StateMark from '../controls/StateMark.vue'
import { formatRecent, t } from '../locales'
import { hrefOf, route } from '../shell/route'
import { stateOfSession } from './activity'
import SessionMenu from './SessionMenu.vue'
import { keyword, listed, listing, loadSessions, titleOf } from './sessions'

const isOpen = (id: number): boolean => route.value.page === 'session' && route.value.id === id
</script>

<template>
  <label class="search line">
    <Search class="muted" />
    <input
      v-model="keyword"
      type="search"
      class="grow"
      :aria-label="t('sessions.search')"
      :placeholder="t('sessions.search')"
    />
  </label>
  <div class="sessions">
    <ul class="list">
      <li v-for="session in listed" :key="session.id">
        <a
          class="line"
          :href="hrefOf({ page: 'session', id: session.id })"
          :aria-current="isOpen(session.id) && 'page'"
        >
          <StateMark :state="stateOfSession(session.id, session.phase)" />
          <span class="clip grow">{{ titleOf(session) }}</span>
          <span v-if="stateOfSession(session.id, session.phase) === 'ASKING'" class="chip ask aside" aria-hidden="true">
            {{ t('state.ASKING') }}
          </span>
          <time v-else class="meta fixed aside" :datetime="session.createdAt">{{
            formatRecent(session.createdAt)
          }}</time>
        </a>
        <SessionMenu :session />
      </li>
    </ul>
    <LoadFailure v-if="listing.error" :reason="listing.error" @retry="loadSessions()" />
    <LoadingLines v-else-if="!listing.loaded" />
    <p v-else-if="listed.length === 0" class="none meta">
      {{ t(keyword.trim() ? 'sessions.noMatch' : 'sessions.none') }}
    </p>
    <button v-if="listing.hasMore" type="button" class="button quiet small" @click="loadSessions(true)">
      {{ t('action.more') }}
    </button>
  </div>
</template>

<style scoped>
.search {
  margin: 4px 8px 8px;
  padding: 0 8px;
  border: 1px solid var(--line);
  border-radius: 7px;
  background: var(--page);
}
.search:focus-within {
  border-color: var(--accent);
  box-shadow: 0 0 0 1px var(--accent);
}
input {
  height: 29px;
  padding: 0;
  border: 0;
  outline: 0;
  background: none;
}
.sessions {
  flex: 1;
  overflow-y: auto;
  padding: 0 8px 8px;
}
li {
  position: relative;
  margin-bottom: 1px;
}
a {
  height: 32px;
  padding: 0 32px 0 8px;
  border-radius: 7px;
  color: inherit;
  text-decoration: none;
}
li:hover a,
a[aria-current='page'] {
  background: var(--hover);
}
li :deep(.actions) {
  position: absolute;
  top: 4px;
  right: 4px;
}
/* A finger cannot hover, so there the menu's button has a place of its own. */
@media (hover: hover) and (min-width: 860px) {
  a {
    padding-right: 8px;
  }
  li:not(:hover, :has(:focus-visible, [aria-expanded='true'])) :deep(.actions),
  li:is(:hover, :has(:focus-visible, [aria-expanded='true'])) .aside {
    opacity: 0;
  }
}
.none {
  padding: 8px;
}
</style>
