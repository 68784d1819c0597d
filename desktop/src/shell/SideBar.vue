<!-- The left panel: the sessions, and who is signed in. -->
<script setup lang="ts">
import { Plus, ScrollText } from '@lucide/vue'
import { user } from '../account/account'
import { t } from '../locales'
import { link } from '../server/socket'
import SessionList from '../sessions/SessionList.vue'
import { drawer } from './layout'
import { hrefOf } from './route'
import SettingsMenu from './SettingsMenu.vue'

/** A link to the page already open changes no address, and must close the drawer all the same. */
function closeOnLink(event: MouseEvent): void {
  if ((event.target as Element).closest('a')) drawer.value = undefined
}
</script>

<template>
  <nav class="sidebar" :aria-label="t('sessions.title')" @click="closeOnLink">
    <div class="brand line">
      <img src="/favicon.svg" alt="" width="22" height="22" />
      <b class="grow">Midcourse</b>
      <a class="button small" :href="hrefOf({ page: 'home' })" :aria-label="t('sessions.new')"
        ><Plus />{{ t('sessions.newShort') }}</a
      >
    </div>
    <SessionList />
    <div class="foot line">
      <span class="link" :class="link" role="img" :aria-label="t(`link.${link}`)" :title="t(`link.${link}`)" />
      <span class="clip grow">{{ user?.name }}</span>
      <a v-if="user?.isAdmin" class="button quiet small" :href="hrefOf({ page: 'audit' })"
        ><ScrollText />{{ t('audit.title') }}</a
      >
      <SettingsMenu />
    </div>
  </nav>
</template>

<style scoped>
.sidebar {
  display: flex;
  flex-direction: column;
  height: 100%;
  border-right: 1px solid var(--line);
  background: var(--panel);
}
.brand,
.foot {
  flex: none;
  height: var(--bar);
  padding: 0 8px 0 14px;
}
.brand b {
  font-size: 14px;
  font-weight: 650;
  letter-spacing: -0.01em;
}
.foot {
  border-top: 1px solid var(--line);
  gap: 4px;
}
.link {
  margin-inline: 5px 7px;
  padding: 4px;
  border-radius: 50%;
  background: var(--line-strong);
}
.online {
  background: var(--good);
}
.offline {
  background: var(--bad);
}
</style>
