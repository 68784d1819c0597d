<!-- What a signed-in user sees: the sessions, the open page, and word of anything that has gone wrong. -->
<script setup lang="ts">
import { WifiOff, X } from '@lucide/vue'
import { watchDebounced } from '@vueuse/core'
import { computed, defineAsyncComponent, ref } from 'vue'
import { checkToken, user } from '../account/account'
import IconButton from '../controls/IconButton.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import { pendingActions } from '../server/rest'
import { link, reconnect, useSocket } from '../server/socket'
import HomePage from '../sessions/HomePage.vue'
import SessionPage from '../sessions/SessionPage.vue'
import { alerts, confirmation, dismiss } from './alerts'
import { drawer, sessionsFit } from './layout'
import { useNotifications } from './notifications'
import { route } from './route'
import SideBar from './SideBar.vue'

const AuditPage = defineAsyncComponent(() => import('../audit/AuditPage.vue'))

/** A reply that comes sooner needs no word. */
const SLOW_MS = 700
const waiting = computed(() => pendingActions.value > 0 || link.value === 'connecting')
const waitedLong = ref(false)
watchDebounced(waiting, (now) => (waitedLong.value = now), { debounce: SLOW_MS, immediate: true })

useSocket(checkToken)
useNotifications()
</script>

<template>
  <div class="shell">
    <div v-if="link === 'offline'" class="offline line" role="alert">
      <WifiOff />{{ t('link.lost') }}
      <button type="button" class="button small" @click="reconnect">{{ t('action.retry') }}</button>
    </div>
    <div class="panels">
      <SideBar v-if="sessionsFit" class="beside" />
      <ModalDialog
        v-else-if="drawer === 'sessions'"
        :title="t('sessions.title')"
        side="left"
        @close="drawer = undefined"
      >
        <SideBar />
      </ModalDialog>
      <SessionPage v-if="route.page === 'session'" :id="route.id" :key="route.id" />
      <AuditPage v-else-if="route.page === 'audit' && user?.isAdmin" :id="route.id" />
      <HomePage v-else />
      <div class="alerts stack">
        <p v-if="waiting && waitedLong" class="status card line" role="status">
          <StateMark state="RUNNING" aria-hidden="true" />{{ t('link.slow') }}
        </p>
        <p v-if="confirmation" class="status card line" role="status">
          <StateMark state="COMPLETED" aria-hidden="true" />{{ confirmation }}
        </p>
        <div v-for="{ text } in alerts" :key="text" class="alert card line" role="alert">
          <span class="grow plain">{{ text }}</span>
          <IconButton :icon="X" :label="t('action.dismiss')" @click="dismiss(text)" />
        </div>
      </div>
    </div>
  </div>
</template>

<style>
.page {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
}
</style>

<style scoped>
.shell {
  display: flex;
  flex-direction: column;
  height: 100%;
}
.panels {
  position: relative;
  display: flex;
  flex: 1;
  min-height: 0;
}
.beside {
  flex: none;
  width: 248px;
}
.offline {
  justify-content: center;
  padding: 5px 12px;
  border-bottom: 1px solid var(--line);
  background: var(--ask-soft);
  color: var(--ask);
}
.alerts {
  position: absolute;
  z-index: 40;
  top: 56px;
  right: 12px;
  max-width: min(400px, 100vw - 24px);
}
.status {
  padding: 6px 12px;
  box-shadow: var(--shadow);
  pointer-events: none;
}
.alert {
  padding: 8px 8px 8px 12px;
  border-left: 3px solid var(--bad);
  box-shadow: var(--shadow);
}
</style>
