<!-- Loads the session that the address names, or says why it cannot. -->
<script setup lang="ts">
import { SearchX } from '@lucide/vue'
import { computed, onScopeDispose, shallowRef } from 'vue'
import EmptyState from '../controls/EmptyState.vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import { t } from '../locales'
import { failedWith, reasonOf } from '../server/rest'
import { onFrame } from '../server/socket'
import PageHeader from '../shell/PageHeader.vue'
import { hrefOf } from '../shell/route'
import SessionDesk from './SessionDesk.vue'
import { fetchSession, sessionOf } from './sessions'

const props = defineProps<{ id: number }>()
const session = computed(() => sessionOf(props.id))
const error = shallowRef<unknown>()

async function load(): Promise<void> {
  error.value = undefined
  try {
    const { parentSessionId } = await fetchSession(props.id)
    // A child or a side task is shown in its parent's tabs.
    if (parentSessionId) location.replace(hrefOf({ page: 'session', id: parentSessionId }))
  } catch (failure) {
    error.value = failure
  }
}

void load()
onScopeDispose(onFrame((frame) => frame.type === 'connected' && void load()))
</script>

<template>
  <main v-if="failedWith(error, 403, 404)" class="page">
    <PageHeader title="Midcourse" />
    <EmptyState :icon="SearchX" :title="t('sessions.missing')" :text="t('sessions.missingHint')">
      <a class="button" :href="hrefOf({ page: 'home' })">{{ t('sessions.new') }}</a>
    </EmptyState>
  </main>
  <SessionDesk v-else-if="session && !session.parentSessionId" :session />
  <main v-else class="page">
    <PageHeader title="Midcourse" />
    <div class="column">
      <LoadFailure v-if="error" :reason="reasonOf(error)" @retry="load" />
      <LoadingLines v-else />
    </div>
  </main>
</template>
