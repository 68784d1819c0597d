<!-- Chooses between signing in and the desktop. -->
<script setup lang="ts">
import { WifiOff } from '@lucide/vue'
import { useEventListener, useIntervalFn } from '@vueuse/core'
import { restoreAccount, standing, user } from './account/account'
import SignIn from './account/SignIn.vue'
import EmptyState from './controls/EmptyState.vue'
import { t } from './locales'
import AppShell from './shell/AppShell.vue'

const RETRY_MS = 3000

void restoreAccount()
useIntervalFn(() => standing.value === 'unreachable' && void restoreAccount(), RETRY_MS)
// A link pasted into a window that is already open does not reload it.
useEventListener('hashchange', () => location.hash.startsWith('#signin=') && restoreAccount())
</script>

<template>
  <AppShell v-if="user" />
  <SignIn v-else-if="standing === 'known'" />
  <main v-else-if="standing === 'unreachable'">
    <EmptyState :icon="WifiOff" :title="t('link.offline')" :text="t('error.unreachable')">
      <button type="button" class="button" @click="restoreAccount">{{ t('action.retry') }}</button>
    </EmptyState>
  </main>
</template>
